"""Runs many cases at once, building each program a single time."""

import tempfile
import textwrap
import threading
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from . import prebuilt
from .build import Program, build
from .header import Case
from .machine import Machine
from .outcome import Skipped, Wrong
from .trial import attempt


class Suite:
    def __init__(self, machine: Machine, scratch: Path, keep: Path | None) -> None:
        self.machine = machine
        self.scratch = scratch
        self.keep = keep
        self.lock = threading.Lock()
        self.programs: dict[tuple[object, ...], Future[Program]] = {}

    def run(self, cases: list[Case], jobs: int) -> Counter[str]:
        """How many were `ok`, `WRONG` and `skipped`."""
        # The driver gives one figure for the whole card, which other cases would move.
        alone = [case for case in cases if self.machine.real_gpu and "idle-card" in case.needs]
        # The frameworks take longest, so they start first.
        together = sorted((c for c in cases if c not in alone), key=lambda case: case.source.suffix != ".py")
        with ThreadPoolExecutor(jobs) as pool:
            try:
                outcomes = Counter(pool.map(self.run_one, together))
            finally:
                pool.shutdown(cancel_futures=True)
        outcomes.update(map(self.run_one, alone))
        return outcomes

    def program(self, case: Case, machine: Machine) -> Program:
        ours: Future[Program] = Future()
        has_driver = "no-driver" not in case.needs
        recipe = (case.source, case.build, case.library, tuple(case.prepare), machine.python, has_driver)
        with self.lock:
            built = self.programs.setdefault(recipe, ours)
        if built is ours:
            try:
                folder = Path(tempfile.mkdtemp(dir=self.scratch))
                if machine.prebuilt and case.source.suffix in prebuilt.COMPILED:
                    ours.set_result(prebuilt.take(case, machine.prebuilt, folder))
                else:
                    ours.set_result(build(case, folder, machine))
            except Exception as error:
                ours.set_exception(error)
        return built.result()

    def run_one(self, case: Case) -> str:
        start = time.monotonic()
        try:
            machine = self.machine.prepared_for(case)
            attempt(case, self.program(case, machine), machine, self.keep)
            outcome, detail = "ok", f" ({time.monotonic() - start:.1f} s)"
        except Skipped as skipped:
            outcome, detail = "skipped", f": {skipped}"
        except Wrong as wrong:
            outcome, detail = "WRONG", "\n" + textwrap.indent(str(wrong).rstrip(), " " * 8)
        with self.lock:
            print(f"{outcome:7} {case.label}{detail}", flush=True)
        return outcome
