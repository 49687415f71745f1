"""The command line."""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from .build import build
from .header import SUFFIXES, Case, parse
from .machine import TESTS, Machine
from .outcome import Skipped, Wrong
from .suite import Suite

NOTHING_RAN = 77
"""The exit status when every case was skipped."""
LARGE = "large-frameworks"
"""These run only when they are named, as scripts/framework-tests does."""


def absolute(name: str) -> Path:
    return Path(name).absolute()


def interpreter(name: str) -> str:
    # A virtual environment's interpreter is a link, and must not be resolved.
    return os.path.abspath(shutil.which(name) or name)


def arguments() -> argparse.ArgumentParser:
    target = absolute(os.environ.get("CARGO_TARGET_DIR", str(TESTS.parent / "target")))
    parser = argparse.ArgumentParser(description="Run programs with known answers under gpuleak.")
    add = parser.add_argument
    add("paths", nargs="*", type=absolute, help="programs, or folders of them (default: all)")
    add("--gpuleak", type=absolute, default=target / "release/gpuleak", help="with libgpuleak.so beside it")
    add("--gpu", action="store_true", help="use nvcc and the real driver, not the double")
    add("--python", type=interpreter, default=sys.executable, help="the interpreter that has the frameworks")
    add("--only", metavar="TEXT", action="append", help="just the cases with this in their name (repeatable)")
    add("--jobs", "-j", type=int, default=len(os.sched_getaffinity(0)), help="cases at a time")
    add("--limit", type=float, default=120, help="seconds for each run and each report (default: 120)")
    add("--keep", metavar="DIR", type=absolute, help="leave each failing case's report and trace here")
    add("--cache", metavar="DIR", type=absolute, default=target / "tmp", help="where the double is built")
    add("--build", metavar="DIR", type=absolute, help="only build one program, and print how to run it")
    add("--prebuilt", metavar="DIR", type=absolute, help="take the compiled programs from scripts/arm-tests")
    return parser


def find_cases(paths: list[Path], only: list[str] | None, real_gpu: bool) -> list[Case]:
    ordinary = sorted({path.name for path in (TESTS / "programs").glob("[!_]*") if path.is_dir()} - {LARGE})
    folders = ["cuda", "gpu-frameworks"] if real_gpu else ordinary
    sources: list[Path] = []
    for path in paths or [TESTS / "programs" / folder for folder in folders]:
        if path.is_dir():
            found = (source for source in path.rglob("[!_]*") if source.suffix in SUFFIXES)
            sources += sorted(found)
        elif path.is_file() and path.suffix in SUFFIXES:
            sources.append(path)
        else:
            raise Wrong(f"{path} is neither a folder nor a test program")
    cases = [case for source in sources for case in parse(source)]
    if only:
        cases = [case for case in cases if any(text in case.label for text in only)]
    if not cases:
        raise Wrong("no case was selected")
    return cases


def build_only(case: Case, folder: Path, machine: Machine) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    program = build(case, folder, machine.prepared_for(case))
    print(json.dumps({"command": program.command, "variables": program.variables}))
    return 0


def main() -> int:
    parser = arguments()
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    machine = Machine(
        options.gpuleak, options.python, options.gpu, options.cache, options.limit, options.prebuilt
    )
    try:
        cases = find_cases(options.paths, options.only, options.gpu)
        if options.build:
            return build_only(cases[0], options.build, machine)
        if not os.access(machine.gpuleak, os.X_OK):
            raise Wrong(f"no program at {machine.gpuleak}; run `cargo build --release` or pass --gpuleak")
    except Skipped as skipped:
        print(f"skipped {cases[0].label}: {skipped}")
        return NOTHING_RAN
    except Wrong as wrong:
        print(f"error: {wrong}", file=sys.stderr)
        return 2
    with tempfile.TemporaryDirectory(prefix="gpuleak-tests-") as scratch:
        outcomes = Suite(machine, Path(scratch), options.keep).run(cases, options.jobs)
    print(f"{outcomes['ok']} passed, {outcomes['WRONG']} failed, {outcomes['skipped']} skipped")
    return 1 if outcomes["WRONG"] else 0 if outcomes["ok"] else NOTHING_RAN
