#!/usr/bin/env python3
"""Time a step of each job in gpu_step.py, plain and in each mode, and churn on 1 and on 16 threads.

Needs a GPU, PyTorch with torchvision, and g++. A shared host is noisy, so several processes of each
mode stay loaded, and take short turns on one core. A ratio is the median over the rounds.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
MODES = ["plain", "full", "sampled", "gpu"]
JOBS = {"resnet": 30, "transformer": 5}
"""The steps in a turn."""
WARM_UP_TURNS = 7


def environment(mode: str, shim: str, out: str) -> dict[str, str]:
    traced = {"LD_PRELOAD": shim, "GPULEAK_OUT": out, "GPULEAK_QUIET": "1", "GPULEAK_MODE": mode}
    return {**os.environ, **({} if mode == "plain" else traced)}


def turn(worker: subprocess.Popen[str], steps: int) -> float:
    assert worker.stdin and worker.stdout
    print(steps, file=worker.stdin, flush=True)
    return float(worker.stdout.readline() or sys.exit("a process that runs the model has ended"))


def time_job(job: str, shim: str, out: str, copies: int, rounds: int) -> None:
    def start(mode: str) -> subprocess.Popen[str]:
        command = [sys.executable, "-B", str(HERE / "gpu_step.py"), job]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, env=environment(mode, shim, out), stdin=pipe, stdout=pipe, text=True)

    workers = [(mode, start(mode)) for _ in range(copies) for mode in MODES]
    try:
        for _, worker in workers:
            turn(worker, WARM_UP_TURNS * JOBS[job])
            os.sched_setaffinity(worker.pid, {max(os.sched_getaffinity(0))})
        times: dict[str, list[float]] = {mode: [] for mode in MODES}
        for _ in range(rounds):
            for mode, worker in workers:
                times[mode].append(turn(worker, JOBS[job]))
    finally:
        for _, worker in workers:
            worker.kill()
            worker.wait()
    for mode, seconds in times.items():
        ratio = statistics.median(own / plain for own, plain in zip(seconds, times["plain"], strict=True))
        each = " ".join(f"{1000 * statistics.median(seconds[copy::copies]):.3f}" for copy in range(copies))
        print(f"{job} step {mode:8} {ratio:5.3f}x   ms in each process: {each}", flush=True)


def churn(shim: str, out: str) -> None:
    program, steps = f"{out}/churn", 4_000_000
    subprocess.run(["g++", "-std=c++17", "-O2", HERE / "churn.cc", "-o", program, "-lpthread"], check=True)

    def nanoseconds(threads: int, mode: str) -> float:
        start = time.perf_counter()
        command = [program, str(threads), str(steps), "500000"]
        subprocess.run(command, env=environment(mode, shim, out), check=True, timeout=120)
        return 1e9 * (time.perf_counter() - start) / steps

    for mode in ["plain", "full"]:
        pairs = [(nanoseconds(1, mode), nanoseconds(16, mode)) for _ in range(3)]
        one, many = map(statistics.median, zip(*pairs, strict=True))
        print(
            f"churn {mode:6} ns a step: {one:4.0f} on 1 thread, {many:4.0f} on 16, {many / one:.2f}x",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shim", default="target/release/libgpuleak.so", type=os.path.abspath)
    parser.add_argument("--only", choices=[*JOBS, "churn"])
    parser.add_argument("--copies", default=3, type=int, help="processes of each mode")
    parser.add_argument("--rounds", default=15, type=int)
    options = parser.parse_args()
    if not Path(options.shim).is_file():
        sys.exit(f"{options.shim} is missing; `cargo build --release` builds it")
    with tempfile.TemporaryDirectory() as out:
        for job in JOBS:
            if options.only in (None, job):
                time_job(job, options.shim, out, options.copies, options.rounds)
        if options.only in (None, "churn"):
            churn(options.shim, out)


if __name__ == "__main__":
    main()
