"""The `leak_check` fixture, and `pytest --gpuleak`. pytest finds them by itself."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable, Generator
from pathlib import Path

import pytest

from . import InconclusiveError, LeakError, check, is_traced
from ._install import executable

_RESTARTED = "GPULEAK_PYTEST_RESTARTED"


class LeakCheck:
    """The type of the `leak_check` fixture."""

    def __init__(self, config: Path) -> None:
        self._config = config

    def __call__(self, function: Callable[[], object], *, calls: int | None = None, warmup: int = 1) -> None:
        """Calls `function` repeatedly, as `gpuleak.check` does, and fails the test if it leaks."""
        __tracebackhide__ = True
        config = self._config if self._config.exists() else None
        try:
            check(function, calls=calls, warmup=warmup, config=config)
        except (LeakError, InconclusiveError) as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None


@pytest.fixture(scope="session")
def leak_check(pytestconfig: pytest.Config) -> LeakCheck:
    """`leak_check(function)` calls it repeatedly, and fails the test if it leaks."""
    return LeakCheck(pytestconfig.rootpath / "gpuleak.toml")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--gpuleak", action="store_true", help="trace this session, for the leak_check fixture")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    """Comes before pytest captures the standard streams, and before a conftest imports a framework."""
    # Where the loader ignores the library, a second restart would not help.
    restarted = os.environ.pop(_RESTARTED, None)
    if early_config.known_args_namespace.gpuleak and not is_traced() and not restarted:
        _restart_traced()
    yield


def _restart_traced() -> None:
    try:
        found = subprocess.run([executable(), "lib-path"], stdout=subprocess.PIPE, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"--gpuleak: {error}", file=sys.stderr)
        sys.exit(pytest.ExitCode.USAGE_ERROR)
    preload = filter(None, [os.fsdecode(found.stdout).rstrip("\n"), os.environ.get("LD_PRELOAD")])
    # Python 3.9 doesn't keep the interpreter's own options.
    arguments = getattr(sys, "orig_argv", None) or [sys.executable, "-m", "pytest", *sys.argv[1:]]
    sys.stdout.flush()
    variables = {**os.environ, "LD_PRELOAD": ":".join(preload), _RESTARTED: "1"}
    os.execve(sys.executable, [sys.executable, *arguments[1:]], variables)
