"""What the programs are built and run with, and whether that meets a case's needs."""

import ctypes.util
import functools
import mmap
import os
import platform
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from .header import Case
from .outcome import Skipped, Wrong
from .process import execute

TESTS = Path(__file__).resolve().parent.parent
PROBE_LIMIT = 120


@dataclass(frozen=True)
class Machine:
    gpuleak: Path
    python: str
    real_gpu: bool
    """Whether CUDA programs get nvcc and the installed driver, or g++ and the double."""
    cache: Path
    limit: float
    prebuilt: Path | None = None
    """Where another machine has left the compiled programs."""

    def prepared_for(self, case: Case) -> "Machine":
        """This machine, with the case's interpreter. Raises `Skipped` if it lacks something."""
        machine = self
        if version := case.pythons[0]:
            folder = os.environ.get("TEST_PYTHONS")
            python = shutil.which(f"{folder}/{version}/bin/python") if folder else None
            if python is None:
                raise Skipped(f"needs Python {version} at $TEST_PYTHONS/{version}/bin/python")
            machine = replace(self, python=os.path.abspath(python))
        elif "module=torch" in case.needs and (python := os.environ.get("TEST_TORCH_PYTHON")):
            machine = replace(self, python=python) if lack(self, "module=torch") else self
        for need in case.needs:
            if reason := lack(machine, need):
                raise Skipped(reason)
        return machine


@functools.cache
def site_packages(python: str) -> str:
    script = "import sysconfig; print(sysconfig.get_path('platlib'))"
    return execute([python, "-c", script], TESTS, {}, PROBE_LIMIT).out.strip()


def succeeds(*command: str) -> bool:
    return execute(command, TESTS, {}, PROBE_LIMIT).status == 0


@functools.cache
def lack(machine: Machine, need: str) -> str | None:
    """Why `need` is not met, if it isn't."""
    match need.split("=", 1):
        case ["gpu"]:
            met, reason = machine.real_gpu, "needs a real GPU (scripts/gpu-tests)"
        case ["double"]:
            met, reason = not machine.real_gpu, "needs the driver's double (cargo test)"
        case ["no-driver"]:
            met, reason = not ctypes.util.find_library("cuda"), "needs a machine without a CUDA driver"
            met = met and not machine.real_gpu
        case ["idle-card"]:
            return None  # The scheduler sees to it.
        case ["guard-regions"]:
            script = "import mmap; mmap.mmap(-1, 4096, mmap.MAP_PRIVATE).madvise(102)"
            met, reason = succeeds(machine.python, "-c", script), "needs MADV_GUARD_INSTALL, of Linux 6.13"
        case ["processor", name]:
            met, reason = platform.machine() == name, f"is about {name} processors"
        case ["page", size]:
            met, reason = str(mmap.PAGESIZE) == size, f"is about pages of {size} bytes"
        case ["header", _] | ["command", "go"] if machine.prebuilt:
            return None  # It was the other machine's to have.
        case ["header", name]:
            met = succeeds("g++", "-xc++", "-E", "-include", name, "-o", os.devnull, os.devnull)
            reason = f"<{name}> is not installed"
        case ["command", name]:
            met, reason = bool(shutil.which(name)), f"{name} is not installed"
        case ["module", name]:
            script = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({name!r}))"
            met, reason = succeeds(machine.python, "-c", script), f"{machine.python} has no module {name}"
        case _:
            raise Wrong(f"no such need: {need}")
    return None if met else reason
