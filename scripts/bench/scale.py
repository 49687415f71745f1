#!/usr/bin/env python3
"""Measure what grows with a program: start-up, memory a block, the trace's size and the check at exit."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
MIB = 1 << 20


@dataclass
class Run:
    started: float
    ended: float
    stdout: bytes
    peak_bytes: int
    trace_bytes: int


def run(command: list[str], shim: str | None) -> Run:
    with tempfile.TemporaryDirectory() as out:
        traced = {"LD_PRELOAD": shim, "GPULEAK_OUT": out, "GPULEAK_QUIET": "1"} if shim else {}
        started = time.monotonic()
        with subprocess.Popen(command, env={**os.environ, **traced}, stdout=subprocess.PIPE) as child:
            _, status, usage = os.wait4(child.pid, 0)
            ended = time.monotonic()
            stdout = child.stdout.read() if child.stdout else b""
        size = sum(path.stat().st_size for path in Path(out).iterdir())
        if status or (shim and not size):
            sys.exit(f"{command[0]} ended with status {status}, and left {size} bytes of traces")
        return Run(started, ended, stdout, 1024 * usage.ru_maxrss, size)


def start_up(shim: str) -> None:
    pairs = [(run(["/bin/true"], None), run(["/bin/true"], shim)) for _ in range(200)]
    added = statistics.median(own.ended - own.started - (plain.ended - plain.started) for plain, own in pairs)
    print(f"/bin/true: {1000 * added:.2f} ms more")


def churn(program: str, shim: str) -> None:
    for live in [500_000, 5_000_000]:
        command = [program, "1", str(8 * live), str(live)]
        added = run(command, shim).peak_bytes - run(command, None).peak_bytes
        print(f"churn, {live:,} live blocks: {added / MIB:.0f} MiB more, {added / live:.0f} bytes a block")
    for steps in [4_000_000, 40_000_000]:
        size = run([program, "1", str(steps), "500000"], shim).trace_bytes
        print(f"churn, {steps:,} steps: a trace of {size:,} bytes")


def scan(program: str, shim: str) -> None:
    for shape in ["held ordered", "held shuffled", "lost ordered", "lost shuffled"]:
        for blocks in [1_000_000, 10_000_000]:
            command = [program, str(blocks), *shape.split()]
            plain, runs = run(command, None), [run(command, shim) for _ in range(3)]
            seconds = statistics.median(each.ended - float(each.stdout) for each in runs)
            added = (runs[0].peak_bytes - plain.peak_bytes) / MIB
            print(f"list of {blocks:,}, {shape}: {seconds:.2f} s from the end of main, {added:.0f} MiB more")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shim", default="target/release/libgpuleak.so", type=os.path.abspath)
    shim = parser.parse_args().shim
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["g++", "-std=c++17", "-O2", HERE / "churn.cc", "-o", f"{folder}/churn", "-lpthread"], check=True
        )
        subprocess.run(["gcc", "-O2", HERE / "list.c", "-o", f"{folder}/list"], check=True)
        start_up(shim)
        churn(f"{folder}/churn", shim)
        scan(f"{folder}/list", shim)


if __name__ == "__main__":
    main()
