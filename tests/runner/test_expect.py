"""The runner must fail a wrong report, or every other test proves nothing."""

import tempfile
import unittest
from pathlib import Path

from .expect import Json, compare
from .header import parse
from .outcome import Wrong

LEAK = "lost at=leak"


def report(**changes: object) -> Json:
    frames = [{"function": "Engine::load", "file": "/src/program.c", "line": 9}]
    group = {
        "verdict": "lost",
        "memory": "device",
        "pool": None,
        "bytes": 1024,
        "objects": 2,
        "frames": frames,
    }
    device = {"ordinal": 0, "used": 100, "traced": 60, "driver": 36, "unexplained": 4}
    process = {"command": ["app", "-x"], "groups": [group], "pools": [], "failures": [], "devices": [device]}
    return {"result": "leaks", "processes": [process | changes]}


class Comparison(unittest.TestCase):
    def judge(self, found: Json, *lines: str) -> None:
        header = [f"// expect: {line}" for line in lines]
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "program.c")
            source.write_text("\n".join([*header, *[""] * (8 - len(header)), "// @leak", "// @other"]))
            compare(parse(source)[0], found, on_double=True)

    def test_true_lines_pass(self) -> None:
        for line in [
            "lost|indirect in=load memory=host|device bytes=1KiB objects>=2 count=1",
            "lost pool=null in!=main process.command~app",
            "no groups at=other",
            "maybe failures kind=failed-free",
            "devices ordinal=0 unexplained<=5%",
        ]:
            with self.subTest(line):
                self.judge(report(), LEAK, line)

    def test_false_lines_fail(self) -> None:
        for line in [
            "reachable",
            "lost at=other",
            "lost at=untagged",
            "lost in!=load",
            "lost pool=*",
            "lost misspelt=1",
            "lost bytes=1023",
            "lost objects<=1",
            "lost process.command!~app",
            "maybe lost count=2",
            "no groups memory=device",
            "no misspelt",
            "devices unexplained<=3%",
        ]:
            with self.subTest(line), self.assertRaises(Wrong):
                self.judge(report(), LEAK, line)

    def test_what_no_line_accounts_for_fails(self) -> None:
        with self.assertRaisesRegex(Wrong, "unexpected leaks"):
            self.judge(report())
        with self.assertRaisesRegex(Wrong, "unexpected failure"):
            self.judge(report(failures=[{"kind": "failed-free"}]), LEAK)
        with self.assertRaisesRegex(Wrong, "the result is leaks, not clean"):
            self.judge(report(groups=[]))

    def test_a_device_table_must_add_up(self) -> None:
        device = {"used": 100, "traced": 60, "driver": 36, "unexplained": 0}
        with self.assertRaisesRegex(Wrong, "does not add up"):
            self.judge(report(devices=[device]), LEAK, "devices used=100")

    def test_an_unknown_figure_is_not_zero(self) -> None:
        device = {"used": None, "traced": 60, "driver": 36, "unexplained": None}
        with self.assertRaisesRegex(Wrong, "unexplained is null"):
            self.judge(report(devices=[device]), LEAK, "devices unexplained=0")
