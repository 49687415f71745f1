"""Runs one command, with a time limit."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .outcome import Wrong


@dataclass(frozen=True)
class Ended:
    status: int
    """128 + N for signal N, as a shell has it."""
    out: str
    err: str


def execute(command: Sequence[str], folder: Path, variables: Mapping[str, str], limit: float) -> Ended:
    # The caller's own settings for the tracer or the double must not change an answer.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("GPULEAK_", "DOUBLE_"))}
    # Files, since a pipe would stay open for as long as any child of the command lives.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            child = subprocess.Popen(
                command,
                cwd=folder,
                env={**inherited, **variables},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        except OSError as error:
            raise Wrong(f"can't start {command[0]}: {error.strerror}") from error
        try:
            status: int | None = child.wait(limit)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            status = None
        out.seek(0)
        err.seek(0)
        printed, complained = (file.read().decode(errors="replace") for file in (out, err))
    if status is None:
        raise Wrong(f"no end after {limit:.0f} s: {' '.join(command)}\n{complained[-600:]}")
    return Ended(128 - status if status < 0 else status, printed, complained)
