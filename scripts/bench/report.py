#!/usr/bin/env python3
"""Time the text report of real traces, and print the medians of wall time, CPU time and peak memory.

paddle, torch   one run of each framework on the CPU
numpy           RANKS runs of a Python program with NumPy, as the ranks of one job
mpi             RANKS ranks of a C program under mpirun, in jobs of 16
paddle-ranks    RANKS runs of the Paddle program, as the ranks of one job; only if asked for, as each takes
                seconds to record and tens of MiB. With --recorded, only so many run, and the other ranks are
                links to their traces. Those share the page cache and add no new stacks, so they cost less.

A workload whose module or tool is missing is skipped, and says so.
"""

import argparse
import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

MPI_JOB = 16
SCRIPTS = {
    "paddle": """import time, paddle
model, images, kept = paddle.vision.models.LeNet(), paddle.randn([4, 1, 28, 28]), []
for step in range(200):
    with paddle.no_grad():
        kept.append(model(images))
    time.sleep(0.01)""",
    "torch": """import time, torch, torchvision
model, images, kept = torchvision.models.resnet18().eval(), torch.randn(2, 3, 32, 32), []
for step in range(400):
    with torch.no_grad():
        kept.append(model(images[: 1 + step % 2]))
    time.sleep(0.01)""",
    "numpy": """import json, os, numpy
random, kept = numpy.random.default_rng(int(os.environ["RANK"])), []
for step in range(30):
    matrix = random.normal(size=(60, 60))
    kept.append(numpy.linalg.svd(matrix @ matrix.T, compute_uv=False))
    json.dumps(kept[-1].tolist())""",
}
MPI = """#include <mpi.h>
#include <stdlib.h>
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 20; step++) {
    double *sums = calloc(1000, sizeof *sums);
    MPI_Allreduce(MPI_IN_PLACE, sums, 1000, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank != 3) free(sums);
  }
  return MPI_Finalize();
}"""


class Skipped(Exception):
    pass


def quietly(command: list[str]) -> None:
    ended = subprocess.run(command, capture_output=True, text=True)
    if ended.returncode != 0:
        sys.exit(f"{command} failed:\n{ended.stderr}")


def recorded(name: str, options: argparse.Namespace) -> int:
    """How many of a workload's ranks really run. It is 0 for one that is no job."""
    if name in ("paddle", "torch"):
        return 0
    ranks: int = options.ranks
    return min(ranks, options.recorded or ranks) if name == "paddle-ranks" else ranks


def record(name: str, out: Path, options: argparse.Namespace) -> None:
    shim = subprocess.check_output([options.gpuleak, "lib-path"], text=True).strip()
    traced = ["env", f"LD_PRELOAD={shim}", f"GPULEAK_OUT={out}", "OMP_NUM_THREADS=1"]
    if name == "mpi":
        if not shutil.which("mpicc"):
            raise Skipped("no mpicc")
        source, program = out.with_name("ranks.c"), str(out.with_name("ranks"))
        source.write_text(MPI)
        quietly(["mpicc", "-g", str(source), "-o", program])
        for first in range(0, options.ranks, MPI_JOB):
            size = str(min(MPI_JOB, options.ranks - first))
            quietly(["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", size, *traced, program])
    else:
        module = name.removesuffix("-ranks")
        probe = ["-c", f"import importlib.util as u; exit(not u.find_spec('{module}'))"]
        python = next((each for each in options.python if subprocess.call([each, *probe]) == 0), None)
        if python is None:
            raise Skipped(f"no --python has {module}")
        count = recorded(name, options)
        ranks = [[f"RANK={rank}", f"WORLD_SIZE={count}"] for rank in range(count)] if count else [[]]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(quietly, [[*traced, *rank, python, "-c", SCRIPTS[module]] for rank in ranks]))
        originals = [list(out.glob(f"*.rank{rank}.*")) for rank in range(count)]
        for rank in range(count, options.ranks if count else 0):
            for file in originals[rank % count]:
                os.link(file, file.with_suffix(f".{rank}.gpuleak"))


def traces(name: str, folder: Path, options: argparse.Namespace) -> Path:
    """The workload's folder of traces, which is recorded unless it is there."""
    count = recorded(name, options)
    whole = folder / (f"{name}-{count}-of-{options.ranks}" if count else name)
    if not whole.exists():
        part = Path(tempfile.mkdtemp(dir=folder, suffix=".part"))
        try:
            record(name, part, options)
            part.rename(whole)
        finally:
            shutil.rmtree(part, ignore_errors=True)
    return whole


def measure(command: list[str], runs: int) -> str:
    figures = []
    for _ in range(runs):
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            sys.exit(f"{' '.join(command)} ended with status {child.returncode}")
        figures.append((time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    wall, cpu, peak = map(statistics.median, zip(*figures, strict=True))
    return f"{wall:7.2f} s {cpu:7.2f} s CPU {peak:6.0f} MiB peak"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--gpuleak", default="target/release/gpuleak", type=os.path.abspath)
    parser.add_argument("--python", action="append", help="an interpreter with frameworks; may be repeated")
    parser.add_argument("--only", default="paddle,torch,numpy,mpi", help="workloads, separated by commas")
    parser.add_argument("--ranks", default=256, type=int)
    parser.add_argument("--recorded", type=int, help="how many of the Paddle ranks to run (default: all)")
    parser.add_argument("--runs", default=3, type=int)
    parser.add_argument("--pack", action="store_true", help="also time packing, and the report of the pack")
    parser.add_argument(
        "--keep", type=os.path.abspath, help="a folder in which traces stay for the next time"
    )
    options = parser.parse_args()
    options.python = options.python or [sys.executable]
    names = options.only.split(",")
    if unknown := set(names) - {*SCRIPTS, "mpi", "paddle-ranks"}:
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    with contextlib.ExitStack() as stack:
        folder = Path(options.keep or stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            try:
                out = traces(name, folder, options)
            except Skipped as reason:
                print(f"{name:13} skipped: {reason}")
                continue
            pack = out.with_suffix(".pack")
            steps = [("report", ["report", out], out)]
            if options.pack:
                steps += [("pack", ["pack", out, "-o", pack], pack), ("report pack", ["report", pack], pack)]
            for step, arguments, subject in steps:
                figures = measure([options.gpuleak, *map(str, arguments)], options.runs)
                files = list(subject.iterdir()) if subject.is_dir() else [subject]
                size = sum(file.stat().st_size for file in files) / 2**20
                print(f"{name:13} {step:12} {figures} {size:8.1f} MiB in {len(files)}", flush=True)


if __name__ == "__main__":
    main()
