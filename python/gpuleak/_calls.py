"""Calls a function again and again, while `gpuleak judge-calls` watches this process."""

from __future__ import annotations

import contextlib
import gc
import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
import types
from collections.abc import Callable, Iterator

from ._install import executable
from ._shim import is_traced, mark

FEWEST_CALLS = 16
_LEAKS = 1
# The frames that lead to every test say nothing about its leak.
_HARNESS_FRAMES = re.compile(
    r"^\t@ python \S+ .*/(gpuleak/(_calls|pytest_plugin)|(_pytest|pluggy)/[\w/]+)\.py:\d+\n(\t    .*\n)?"
    r"(\t\.\.\. \d+ more frames?\n)?",
    re.MULTILINE,
)
_numbers = itertools.count(1)


class LeakError(AssertionError):
    """The function leaks. The message has the report."""


class InconclusiveError(AssertionError):
    """Too little was seen to say that the function doesn't leak."""


def check(
    function: Callable[[], object],
    *,
    calls: int | None = None,
    warmup: int = 1,
    config: str | os.PathLike[str] | None = None,
) -> None:
    """Calls `function` repeatedly, and raises `LeakError` if that loses memory or keeps adding to it.

    Without `calls` it makes 128, and thousands while memory is still rising. What the `warmup`
    calls before them allocate is not judged. `config` replaces `./gpuleak.toml`.
    """
    __tracebackhide__ = True
    if not callable(function):
        raise TypeError(f"give the function itself, not its result: {function!r} can't be called")
    if calls is not None and calls < FEWEST_CALLS:
        raise ValueError(f"calls must be at least {FEWEST_CALLS}, or growth could not show")
    if warmup < 0:
        raise ValueError("warmup can't be negative")
    if not is_traced():
        raise InconclusiveError(
            "this process is not traced, so no leak could be seen; "
            "use `pytest --gpuleak`, or start it with `gpuleak run --`"
        )
    options = [] if calls is None else [f"--calls={calls}"]
    if config is not None:
        options.append(f"--config={os.fspath(config)}")
    repeat = _new_repeater()
    repeat(function, warmup)
    with _older_objects_frozen():
        status, text = _judge(lambda count: repeat(function, count), options)
    if status == _LEAKS:
        raise LeakError(_HARNESS_FRAMES.sub("", text))
    if status != 0:
        raise InconclusiveError(text or f"gpuleak ended with status {status}")


def _repeat(function: Callable[[], object], count: int) -> None:
    __tracebackhide__ = True
    for _ in range(count):
        result = function()
        if isinstance(result, (types.CoroutineType, types.GeneratorType, types.AsyncGeneratorType)):
            raise TypeError("the function's body never ran; wrap it, as in `lambda: asyncio.run(f())`")
        del result


def _new_repeater() -> Callable[[Callable[[], object], int], None]:
    """A frame with a name of its own keeps each check's stacks apart from every other's."""
    return types.FunctionType(_repeat.__code__.replace(co_name=f"leak_check_{next(_numbers)}"), globals())


@contextlib.contextmanager
def _older_objects_frozen() -> Iterator[None]:
    """Makes a collection quick, though a framework has a million objects."""
    gc.collect()
    # The program's own freeze has to outlast the check.
    ours = gc.get_freeze_count() == 0
    if ours:
        gc.freeze()
    try:
        yield
    finally:
        if ours:
            gc.unfreeze()


def _judge(repeat: Callable[[int], None], options: list[str]) -> tuple[int, str]:
    """Gives the judge's exit status, and all that it said."""
    __tracebackhide__ = True
    # It dates the start, and gives a forked worker its own trace.
    mark("leak check")
    command = [executable(), "judge-calls", str(os.getpid()), *options]
    untraced = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(command, bufsize=0, stdin=pipe, stdout=pipe, stderr=errors, env=untraced) as judge,
    ):
        assert judge.stdin and judge.stdout
        try:
            while count := int(judge.stdout.readline() or 0):
                start = time.perf_counter_ns()
                repeat(count)
                spent = time.perf_counter_ns() - start
                # A cycle that awaits collection is no leak.
                gc.collect()
                # A judge that has ended says why below.
                with contextlib.suppress(BrokenPipeError):
                    judge.stdin.write(b"%d %d\n" % (spent, sys.getallocatedblocks()))
            report = judge.stdout.read()
        except BaseException:
            judge.kill()
            raise
        status = judge.wait()
        errors.seek(0)
        return status, (report + errors.read()).decode(errors="replace").rstrip()
