"""Compares a pool's figures in a report of the running program with the framework's own."""

import ctypes
import json
import os
import subprocess
from pathlib import Path


def assert_figures(name, memory=None, **expected):
    mark = getattr(ctypes.CDLL(None), "gpuleak_mark", None)
    if mark is None:
        return
    mark(b"figures")
    gpuleak = Path(os.environ["LD_PRELOAD"].split(":")[0]).with_name("gpuleak")
    traces = Path(os.environ["GPULEAK_OUT"]).glob(f"*.{os.getpid()}.*")
    environment = {**os.environ, "LD_PRELOAD": ""}
    with subprocess.Popen(
        [gpuleak, "report", "--format=json", *traces], env=environment, stdout=subprocess.PIPE
    ) as reporter:
        text = reporter.stdout.read()
    # The rest is large, and parsing it would be this program's last rise.
    pools, _ = json.JSONDecoder().raw_decode(text[text.index(b'"pools":') + 8 :][: 1 << 16].decode().lstrip())
    ours = [pool for pool in pools if name in pool["name"] and memory in (None, pool["memory"])]
    figures = {key: sum(pool[key] for pool in ours) for key in expected}
    assert figures == expected, (figures, expected, pools)
