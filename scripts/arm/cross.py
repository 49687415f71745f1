"""Builds for aarch64 on the host."""

import os
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from runner import prebuilt
from runner.header import Case
from runner.machine import Machine

from .store import STORE, TARGET, from_conda_forge, kept, run

RUST = "1.89"
TRIPLE = "aarch64-unknown-linux-gnu"


def build_gpuleak() -> Path:
    rust = from_conda_forge("rust", "linux-64", f"rust={RUST}", f"rust-std-{TRIPLE}={RUST}")
    variables = {
        "PATH": f"{rust / 'bin'}:{os.environ['PATH']}",
        "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER": "aarch64-linux-gnu-gcc",
        # Another compiler's build scripts would displace those of the ordinary build.
        "CARGO_TARGET_DIR": str(TARGET / "arm"),
        # The shim is taken from beside the executable, so it need not be built twice.
        "GPULEAK_EMBED": "0",
    }
    run(rust / "bin/cargo", "build", "--release", "--locked", "--target", TRIPLE, variables=variables)
    return TARGET / "arm" / TRIPLE / "release/gpuleak"


def compilers(system: Path) -> Path:
    """A folder in which `gcc`, `g++` and `ar` are the cross tools. They see the guest's other libraries."""
    files = system / "files/usr"
    flags = ["-mbranch-protection=standard", "-idirafter", str(files / "include")]
    commands = {"ar": [], "gcc": flags, "g++": flags}

    def make(folder: Path) -> None:
        (folder / "lib").mkdir(parents=True)
        # The rest stay out of sight, so that programs link with the cross compiler's own glibc.
        (folder / "lib/libjemalloc.so").symlink_to(files / "lib/aarch64-linux-gnu/libjemalloc.so")
        for name, own in commands.items():
            links = [f"-L{folder / 'lib'}", "-Wl,--allow-shlib-undefined"] if own else []
            words = shlex.join([f"aarch64-linux-gnu-{name}", *own, *links])
            (folder / name).write_text(f'#!/bin/sh\nexec {words} "$@"\n')
            (folder / name).chmod(0o755)

    return kept("compilers", commands, make)


def build_programs(cases: list[Case], system: Path, gpuleak: Path, python: str) -> Path:
    """Returns the folder for the runner's `--prebuilt`, which also has the double."""
    store = STORE / "programs"
    machine = Machine(gpuleak, python, real_gpu=False, cache=store, limit=0)
    compiled = (c for c in cases if c.source.suffix in prebuilt.COMPILED and "gpu" not in c.needs)
    distinct = {prebuilt.name_of(case): case for case in compiled}
    store.mkdir(parents=True, exist_ok=True)
    os.environ["PATH"] = f"{compilers(system)}:{os.environ['PATH']}"
    os.environ |= {"GOARCH": "arm64", "CGO_ENABLED": "1", "CC": "gcc"}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda case: prebuilt.put(case, store, machine), distinct.values()))
    return store
