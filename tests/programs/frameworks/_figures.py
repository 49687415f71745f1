"""Compares a pool's figures in a report of the running program with the framework's own."""

import ctypes
import json
import os
import subprocess
import tempfile
from pathlib import Path


def assert_figures(name, memory=None, **expected):
    mark = getattr(ctypes.CDLL(None), "gpuleak_mark", None)
    if mark is None:
        return
    mark(b"figures")
    gpuleak = Path(os.environ["LD_PRELOAD"].split(":")[0]).with_name("gpuleak")
    traces = Path(os.environ["GPULEAK_OUT"]).glob(f"*.{os.getpid()}.*")
    environment = {**os.environ, "LD_PRELOAD": ""}
    # The report is large. To read it from a pipe, or to parse all of it, would be this program's last rise.
    with tempfile.TemporaryFile() as report:
        subprocess.run([gpuleak, "report", "--format=json", *traces], env=environment, stdout=report)
        report.seek(0)
        text = report.read()
    pools, _ = json.JSONDecoder().raw_decode(text[text.index(b'"pools":') + 8 :][: 1 << 16].decode().lstrip())
    ours = [pool for pool in pools if name in pool["name"] and memory in (None, pool["memory"])]
    figures = {key: sum(pool[key] for pool in ours) for key in expected}
    assert figures == expected, (figures, expected, pools)
