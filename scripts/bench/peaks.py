#!/usr/bin/env python3
"""Compare the peak of the heap, and its largest stack, with heaptrack's."""

import argparse
import json
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from compare import workloads

ROOT = Path(__file__).resolve().parents[2]
PERL = "my %seen; $seen{$_ * 7919 % 1000003} = [$_] for 1 .. 200000; my @keys = sort keys %seen"
Stacks = Counter[tuple[str, ...]]


def by_gpuleak(gpuleak: Path, command: list[str], folder: str) -> tuple[int, Stacks]:
    variables = {**os.environ, "LD_PRELOAD": str(gpuleak.with_name("libgpuleak.so")), "GPULEAK_OUT": folder}
    subprocess.run(command, env=variables, check=True, capture_output=True)
    report = json.loads(subprocess.check_output([gpuleak, "report", "--format=json", folder]))
    [peak] = (peak for peak in report["processes"][-1]["peaks"] if peak["memory"] == "host")
    stacks: Stacks = Counter()
    for group in peak["groups"]:
        native = (frame for frame in group["frames"] if frame["language"] == "native")
        stacks[tuple(frame["function"] or hex(frame["address"]) for frame in native)] += group["bytes"]
    return peak["bytes"], stacks


def by_heaptrack(command: list[str], folder: str) -> tuple[int, Stacks]:
    subprocess.run(["heaptrack", "-o", f"{folder}/heap", *command], check=True, capture_output=True)
    [trace] = Path(folder).glob("heap.*")
    folded = Path(folder, "folded")
    options = ["--flamegraph-cost-type", "peak", "--print-flamegraph", str(folded)]
    subprocess.run(["heaptrack_print", *options, "-f", trace], check=True, capture_output=True)
    stacks: Stacks = Counter()
    for line in folded.read_text().splitlines():
        frames, size = line.rsplit(" ", 1)
        stacks[tuple(reversed(frames.strip(";").split(";")))] += int(size)
    return sum(stacks.values()), stacks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuleak", type=Path, default=ROOT / "target/release/gpuleak")
    gpuleak = parser.parse_args().gpuleak.resolve()
    with tempfile.TemporaryDirectory() as folder:
        commands = workloads(Path(folder))
        commands["perl"] = ["perl", "-e", PERL]
        for name in ["python", "perl", "sqlite"]:
            ours = by_gpuleak(gpuleak, commands[name], tempfile.mkdtemp(dir=folder))
            theirs = by_heaptrack(commands[name], tempfile.mkdtemp(dir=folder))
            for tracer, (peak, stacks) in [("gpuleak", ours), ("heaptrack", theirs)]:
                [(frames, size)] = stacks.most_common(1)
                print(f"{name:9} {tracer:10} {peak:>11,} {size:>11,}  {' < '.join(frames[:5])}", flush=True)


if __name__ == "__main__":
    main()
