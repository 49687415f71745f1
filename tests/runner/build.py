"""Turns a case's source into a command."""

import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import double
from .header import Case
from .machine import TESTS, Machine, site_packages
from .outcome import Wrong
from .process import execute

BUILD_LIMIT = 600


@dataclass(frozen=True)
class Program:
    command: list[str]
    folder: Path
    """Where it runs, beside its `libpart.so`."""
    variables: dict[str, str]


def build(case: Case, folder: Path, machine: Machine) -> Program:
    source = case.source
    if source.suffix == ".py":
        if case.prepare:
            run_steps([], case, folder, machine)
        return Program([machine.python, str(source)], folder, {"PYTHONDONTWRITEBYTECODE": "1"})
    if source.suffix == ".go":
        run_steps([f"go build {case.build} -o program {shlex.quote(str(source))}"], case, folder, machine)
        return Program([str(folder / "program")], folder, {})
    position_independent, program_flags, library_flags = "-fPIC", case.build, case.library
    variables: dict[str, str] = {}
    if source.suffix != ".cu":
        compiler = "gcc" if source.suffix == ".c" else "g++ -std=c++17"
    elif machine.real_gpu:
        compiler, position_independent = nvcc(), "-Xcompiler -fPIC"
    else:
        built = double.build(machine.cache)
        compiler, program_flags = double.COMPILER, double.flags(case.build, built)
        library_flags = None if case.library is None else double.flags(case.library, built)
        places = [built / "runtime"] + ([] if "no-driver" in case.needs else [built / "driver"])
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(map(str, places))
    common = f"{compiler} {shlex.join(['-O1', '-g', '-I', str(TESTS / 'programs'), str(source)])}"
    steps = [f"{common} -o program {program_flags} -lpthread -ldl"]
    if library_flags is not None:
        steps.insert(0, f"{common} -DLIBRARY -shared {position_independent} -o libpart.so {library_flags}")
    run_steps(steps, case, folder, machine)
    return Program([str(folder / "program")], folder, variables)


def run_steps(steps: list[str], case: Case, folder: Path, machine: Machine) -> None:
    script = "\n".join([*case.prepare, *steps])
    site = {"SITE": site_packages(machine.python)} if "$SITE" in script else {}
    variables = {"PYTHON": machine.python, "HERE": str(case.source.parent), **site}
    ended = execute(["sh", "-ec", script], folder, variables, BUILD_LIMIT)
    if ended.status:
        raise Wrong(f"does not build:\n{ended.err[-3000:]}")


def nvcc() -> str:
    path = shutil.which("nvcc")
    if path is None:
        raise Wrong("nvcc is not on PATH")
    # The loader may not know where the toolkit's shared libraries are.
    libraries = Path(path).resolve().parent.parent / "lib64"
    return shlex.join([path, "-std=c++17", "-arch=native", "-Xlinker", f"-rpath={libraries}"])
