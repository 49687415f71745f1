"""The command line."""

import argparse
import subprocess
import sys
from pathlib import Path

from . import cross, debian, disks
from .guest import Guest
from .kernel import FLAVOURS, kernel
from .store import ROOT


def resolved(name: str) -> Path:
    return Path(name).resolve()


def arguments() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Run the tests on an emulated aarch64 machine.")
    add = parser.add_argument
    add("--pages", type=int, choices=FLAVOURS, default=4, help="the size of a page in KiB (default: 4)")
    add("--gpuleak", type=resolved, help="an aarch64 build, with libgpuleak.so beside it (default: build one)")
    add("--run", metavar="COMMAND", help="run this in the guest's bash instead, with gpuleak on PATH")
    add("--share", metavar="DIR", type=resolved, action="append", default=[], help="give the guest this too")
    return parser


def run(options: argparse.Namespace) -> int:
    debian.install_host_commands()
    gpuleak = options.gpuleak or cross.build_gpuleak()
    shared = sorted({ROOT, gpuleak.parent, *options.share})
    return Guest(kernel(options.pages), [disks.system()], shared, gpuleak).run(options.run)


def main() -> int:
    try:
        return run(arguments().parse_args())
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"arm-tests: {error}", file=sys.stderr)
        return 2
