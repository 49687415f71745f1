#!/usr/bin/env python3
"""Times the search for Python's holders, and measures its memory, for 1 and 10 million objects."""

import argparse
import os
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HEADER_BYTES, SEARCH_TAG = 512, 25
# Each record is four objects: an instance, a list, a string and a float. They are listed in random order.
PROGRAM = """
import gc, os, random, sys
class Record:
    def __init__(self, number):
        self.name, self.scores = str(number), [number / 3]
gc.disable()
kept = [Record(number) for number in range(int(sys.argv[1]) // 4)]
random.shuffle(kept)
print(int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE"))
"""


def pauses(trace: bytes) -> Iterator[int]:
    """The nanoseconds of each search. See format/src/holders.rs."""
    at = HEADER_BYTES
    while at < len(trace):
        tag, words = struct.unpack_from("<HH", trace, at)
        if tag == SEARCH_TAG:
            yield struct.unpack_from("<Q", trace, at + 16)[0]
        at += 8 + 8 * words


def measure(shim: Path, objects: int) -> tuple[float, float]:
    """The seconds of the search at the end, and the MiB by which that raised the process's peak."""
    with tempfile.TemporaryDirectory() as folder:
        env = {**os.environ, "LD_PRELOAD": str(shim), "GPULEAK_OUT": folder, "GPULEAK_QUIET": "1"}
        command = [sys.executable, "-c", PROGRAM, str(objects)]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as child:
            assert child.stdout
            before = int(child.stdout.read())
            peak = os.wait4(child.pid, 0)[2].ru_maxrss << 10
        (trace,) = Path(folder).glob("*.gpuleak")
        return max(pauses(trace.read_bytes())) / 1e9, (peak - before) / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shim", type=Path, default=ROOT / "target/release/libgpuleak.so")
    shim = parser.parse_args().shim.resolve()
    for objects in (1_000_000, 10_000_000):
        seconds, memory = sorted(measure(shim, objects) for _ in range(3))[1]
        print(f"{objects:>10} objects: {seconds:.2f} s, {memory:.0f} MiB")


if __name__ == "__main__":
    main()
