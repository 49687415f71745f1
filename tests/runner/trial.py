"""Runs one case, plain and traced."""

import json
import re
import shutil
import tempfile
from pathlib import Path

from .build import Program
from .expect import compare
from .header import Case
from .machine import Machine
from .outcome import Wrong
from .process import Ended, execute


def attempt(case: Case, program: Program, machine: Machine, keep: Path | None) -> None:
    """Raises `Wrong` unless the case passes. What explains a failure is left in `keep`."""
    variables = {**program.variables, **case.variables}
    command = program.command + case.arguments
    trace = tempfile.mkdtemp(prefix="trace-", dir=program.folder)
    report = Path(f"{trace}.json")
    run = [str(machine.gpuleak), "run", "-o", trace, *([f"--write=json={report}"] if case.json else [])]

    plain = execute(command, program.folder, variables, machine.limit)
    if plain.status != case.status:
        raise Wrong(f"fails without gpuleak, with status {plain.status}:\n{plain.err[-1500:]}")
    traced = execute([*run, "--", *command], program.folder, variables, machine.limit)
    try:
        if traced.status != plain.status:
            raise Wrong(f"ends with status {traced.status} when traced:\n{traced.err[:1500]}")
        if traced.out != plain.out:
            raise Wrong(f"prints {traced.out[-300:]!r} when traced, and {plain.out[-300:]!r} when not")
        if case.json:
            check_report(case, report, traced, machine)
        check_text(case, traced.err)
    except Wrong as wrong:
        if keep is not None:
            keep.mkdir(parents=True, exist_ok=True)
            name = re.sub(r"[^\w.-]+", "_", case.label)
            (keep / f"{name}.txt").write_text(f"{case.label}\n{wrong}\n\n{traced.err}")
            shutil.copytree(trace, keep / name, dirs_exist_ok=True)
        raise


def check_text(case: Case, text: str) -> None:
    for pattern in case.text:
        if not re.search(pattern, text, re.MULTILINE):
            raise Wrong(f"the text report has no match for: {pattern}")
    findings = len(re.findall("^Leak of", text, re.MULTILINE))
    if case.findings not in (None, findings):
        raise Wrong(f"the text report has {findings} leaks, not {case.findings}")


def check_report(case: Case, report: Path, traced: Ended, machine: Machine) -> None:
    if not report.exists():
        raise Wrong(f"no report: {traced.err[-600:]}")
    try:
        compare(case, json.loads(report.read_bytes()), on_double=not machine.real_gpu)
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise Wrong(f"not the documented JSON: {error!r}") from error
