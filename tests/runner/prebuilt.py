"""Programs that one machine compiles for another, which is too slow to do it or has no compiler."""

import functools
import hashlib
import json
import shutil
from pathlib import Path

from .build import Program, build
from .header import Case
from .machine import TESTS, Machine
from .outcome import Wrong

COMPILED = (".c", ".cc", ".cu", ".go")
RECORD = "outcome.json"


@functools.cache
def common_sources() -> bytes:
    """A digest of all that a program may include or link."""
    parts = [*TESTS.glob("programs/**/*.h"), *TESTS.glob("double/**/*")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(parts) if path.is_file())).digest()


def name_of(case: Case) -> str:
    recipe = repr((str(case.source), case.build, case.library, case.prepare, "no-driver" in case.needs))
    digest = hashlib.sha256(recipe.encode() + case.source.read_bytes() + common_sources())
    return f"{case.source.stem}-{digest.hexdigest()[:16]}"


def put(case: Case, store: Path, machine: Machine) -> None:
    """A failure to build is kept too. It counts only if the other machine doesn't skip the case."""
    folder = store / name_of(case)
    record = folder / RECORD
    if record.exists() and "variables" in json.loads(record.read_text()):
        return
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        record.write_text(json.dumps({"variables": build(case, folder, machine).variables}))
    except Wrong as wrong:
        record.write_text(json.dumps({"failure": str(wrong)}))


def take(case: Case, store: Path, folder: Path) -> Program:
    built = store / name_of(case)
    if not (built / RECORD).exists():
        raise Wrong(f"{store} has no build of this program")
    outcome = json.loads((built / RECORD).read_text())
    if "failure" in outcome:
        raise Wrong(outcome["failure"])
    shutil.copytree(built, folder, symlinks=True, dirs_exist_ok=True)
    return Program([str(folder / "program")], folder, outcome["variables"])
