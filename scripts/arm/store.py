"""The folder in which everything that is fetched or built is kept between runs."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
STORE = ROOT / os.environ.get("TEST_ARM_TOOLS", TARGET / "tools/arm")


def run(*command: str | Path, folder: Path = ROOT, variables: Mapping[str, str] | None = None) -> None:
    """What it prints goes to stderr, since stdout is the guest's."""
    environment = {**os.environ, **(variables or {})}
    subprocess.run(command, cwd=folder, env=environment, stdout=sys.stderr, check=True)


def kept(name: str, recipe: object, make: Callable[[Path], None]) -> Path:
    """The folder `name`. `make` fills it, unless it was last made from the same recipe."""
    folder, record = STORE / name, STORE / f"{name}.recipe"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(record, "a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if not folder.exists() or record.read_text() != repr(recipe):
            print(f"arm-tests: making {folder}", file=sys.stderr)
            file.truncate(0)
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            file.write(repr(recipe))
    return folder


def from_conda_forge(name: str, platform: str, *packages: str) -> Path:
    def make(folder: Path) -> None:
        where = ["--prefix", str(folder), "--platform", platform]
        run(
            "micromamba",
            "create",
            "-qy",
            "--no-pyc",
            *where,
            "--override-channels",
            "-c",
            "conda-forge",
            *packages,
        )

    return kept(name, packages, make)
