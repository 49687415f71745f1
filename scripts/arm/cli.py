"""The command line."""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

from runner.cli import find_cases
from runner.outcome import Wrong

from . import cross, debian, disks, frameworks
from .guest import Guest
from .kernel import FLAVOURS, kernel
from .store import ROOT

FOLDERS = ["_aarch64", "host", "hazards", "growth", "python", "endings", "pools", "cuda", "peaks", "verdicts"]
LIMIT = 900
"""Seconds for each run."""


def resolved(name: str) -> Path:
    return Path(name).resolve()


def arguments() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Run the tests on an emulated aarch64 machine.")
    add = parser.add_argument
    add("paths", nargs="*", type=resolved, help="programs, or folders of them (default: all but frameworks)")
    add("--pages", type=int, choices=FLAVOURS, default=4, help="the size of a page in KiB (default: 4)")
    add("--env", choices=frameworks.ENVIRONMENTS, help="install these frameworks, and run their programs")
    add("--gpuleak", type=resolved, help="a build for aarch64, with libgpuleak.so beside it")
    add("--only", metavar="TEXT", action="append", help="just the cases with this in their name (repeatable)")
    add("--limit", type=float, default=LIMIT, help=f"seconds for each run (default: {LIMIT})")
    add("--keep", metavar="DIR", type=resolved, help="leave the text report of each failing case here")
    add("--run", metavar="COMMAND", help="run this in the guest's bash instead, with gpuleak on PATH")
    add("--share", metavar="DIR", type=resolved, action="append", default=[], help="let the guest see this")
    return parser


def run(options: argparse.Namespace) -> int:
    own = frameworks.ENVIRONMENTS[options.env].paths() if options.env else []
    paths = options.paths or own or [ROOT / "tests/programs" / folder for folder in FOLDERS]
    cases = find_cases(paths, options.only, real_gpu=False)
    if options.gpuleak and not options.gpuleak.is_file():
        raise Wrong(f"no program at {options.gpuleak}")
    debian.install_host_commands()
    gpuleak = options.gpuleak or cross.build_gpuleak()
    system = disks.system()
    shared = {ROOT, gpuleak.parent, *options.share}
    installed = frameworks.install(options.env) if options.env else None
    if installed:
        shared.add(installed.folder)
    command = options.run
    if command is None:
        python = str(installed.host_python) if installed else sys.executable
        programs = cross.build_programs(cases, system, gpuleak, python)
        shared |= {programs, *(path if path.is_dir() else path.parent for path in options.paths)}
        words = ["python3", "-B", "tests/run.py", *map(str, paths), f"--gpuleak={gpuleak}"]
        words += [f"--prebuilt={programs}", f"--limit={options.limit}"]
        words += [f"--only={text}" for text in options.only or []]
        if installed:
            words.append(f"--python={installed.guest_python}")
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
            shared.add(options.keep)
            words.append(f"--keep={options.keep}")
        command = shlex.join(words)
    outermost = sorted(folder for folder in shared if shared.isdisjoint(folder.parents))
    return Guest(kernel(options.pages), [system, disks.opt()], outermost, gpuleak).run(command)


def main() -> int:
    try:
        return run(arguments().parse_args())
    except (OSError, Wrong, subprocess.CalledProcessError) as error:
        print(f"arm-tests: {error}", file=sys.stderr)
        return 2
