#!/usr/bin/env python3
"""Measure what tracing costs an import of a framework, or many processes, beside plain and the peers.

import        `import torch`
forks         20 children of a process that has imported PyTorch, each of which works a little and ends
shell         a script that runs /bin/true 2,000 times
transformers  a small GPT-2 decodes 60 tokens on the CPU

Each figure is a median. The reports are of the last run's traces.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import astuple, dataclass
from pathlib import Path

MIB = 1 << 20
FORKS = """import os, torch
weights = torch.ones(64, 64)
for _ in range(20):
    if os.fork() == 0:
        (weights @ weights).sum().item()
        os._exit(0)
    os.wait()
print(sum(os.times()[2:4]))"""
TRANSFORMERS = """import torch, transformers
model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=4, n_embd=256, n_head=4)).eval()
for _ in range(3):
    model.generate(torch.ones(1, 8, dtype=torch.long), max_new_tokens=20, pad_token_id=0)"""
SHELL = "for each in $(seq 2000); do /bin/true; done"


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    printed: float
    """The number that the command printed, or else how many MiB it printed."""


def measure(command: list[str]) -> Cost:
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        environment = {**os.environ, "OMP_NUM_THREADS": "1"}
        child = subprocess.Popen(command, env=environment, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            sys.exit(f"{command} ended with status {child.returncode}")
        size = output.tell()
        output.seek(0)
        numbers = [line for line in output.read(4096).splitlines() if line.replace(b".", b"", 1).isdigit()]
    printed = float(numbers[0]) if numbers and size < 4096 else size / MIB
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, printed)


def median(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*map(astuple, costs), strict=True)))


def compare(name: str, command: list[str], folder: Path, options: argparse.Namespace) -> None:
    shim = str(Path(options.gpuleak).with_name("libgpuleak.so"))
    tracers = {
        "plain": [],
        "gpuleak": ["env", f"LD_PRELOAD={shim}", f"GPULEAK_OUT={folder}/gpuleak"],
        "heaptrack": ["heaptrack", "--raw", "-o", f"{folder}/heaptrack/trace"],
    }
    # heaptrack follows no child.
    names = ["plain", "gpuleak"] + ["heaptrack"] * (options.heaptrack and name in ("import", "transformers"))
    costs: dict[str, list[Cost]] = {tracer: [] for tracer in names}
    for tracer in names * options.runs:
        shutil.rmtree(folder / tracer, ignore_errors=True)
        (folder / tracer).mkdir()
        costs[tracer].append(measure(tracers[tracer] + command))
    plain = median(costs["plain"])
    for tracer in names:
        cost, files = median(costs[tracer]), [file.stat() for file in (folder / tracer).iterdir()]
        line = f"{name:12} {tracer:9} {cost.seconds:6.2f} s {cost.seconds / plain.seconds:5.2f}x"
        line += f" {cost.cpu_seconds:6.2f} s CPU {cost.peak_mib - plain.peak_mib:+5.0f} MiB resident"
        line += f" {sum(file.st_size for file in files) / MIB:6.1f} MiB in {len(files)} files"
        line += f" ({sum(file.st_blocks for file in files) * 512 / MIB:.1f} on disk)"
        line += f", {cost.printed:.2f} s of CPU in the children" if name == "forks" else ""
        print(line, flush=True)
    for form in ["text", "json"] if name == "forks" else []:
        report = [options.gpuleak, "report", "--format", form, f"{folder}/gpuleak"]
        cost = median([measure(report) for _ in range(options.runs)])
        line = f"{name:12} {form:9} {cost.seconds:6.2f} s {cost.cpu_seconds:6.2f} s CPU"
        print(f"{line} {cost.peak_mib:5.0f} MiB resident, {cost.printed:.1f} MiB of output", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--gpuleak", default="target/release/gpuleak", type=os.path.abspath)
    parser.add_argument("--python", default=sys.executable, help="one with PyTorch and transformers")
    parser.add_argument("--only", default="import,forks,shell,transformers", help="separated by commas")
    parser.add_argument("--runs", default=3, type=int)
    parser.add_argument("--heaptrack", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--keep", type=Path, help="a folder in which the traces stay")
    options = parser.parse_args()
    workloads = {
        "import": [options.python, "-c", "import torch"],
        "forks": [options.python, "-c", FORKS],
        "shell": ["bash", "-c", SHELL],
        "transformers": [options.python, "-c", TRANSFORMERS],
    }
    if unknown := set(options.only.split(",")) - set(workloads):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only.split(","):
            folder = (options.keep or Path(scratch)).absolute() / name
            folder.mkdir(parents=True, exist_ok=True)
            compare(name, workloads[name], folder, options)


if __name__ == "__main__":
    main()
