# What a script keeps and drops, and what only finalization drops.
# run: reloads
# expect: growing at=weights objects=5
# findings: 1
# run: newest
# run: locals
# expect: growing at=local objects>=190
# run: many_callers
# expect: growing at=helper objects>=290
# findings: 1
# run: new_code
# expect: growing at=helper objects=48
# run: missing_decref
# expect: lost at=batch objects>=2
# run: addresses
# run: PYTHONUNBUFFERED=1 addresses
# run: PYTHONMALLOC=malloc addresses
# run: losses
# run: log
# expect: growing memory=host estimated=true bytes>=8MiB
# expect: maybe growing memory=host
# findings: 1
# run: environment
import ctypes
import importlib
import os
import sys

mode, kept = sys.argv[1], []


def fixture():
    kept.append(bytearray(200_000))  # @helper


def serve():
    answers = []
    for _ in range(200):
        answers.append(b"x" * 100_000 * len(sys.argv))  # @local


def predict():
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(b"x" * (len(sys.argv) << 23)))  # @batch


if mode in ("reloads", "newest"):
    for version in range(5):
        if mode == "newest":
            kept.clear()
        kept.append(bytes([version]) * (32 << 20))  # @weights
        kept[-1].count(b"?")
if mode == "locals":
    serve()
if mode == "many_callers":
    for number in range(300):
        exec(compile(f"def test_{number}():\n    fixture()\ntest_{number}()", f"test_{number}.py", "exec"))
if mode == "new_code":
    for name in ["argparse", "ast", "base64", "calendar", "csv", "decimal", "difflib", "json"]:
        importlib.import_module(name)
        for _ in range(6):
            fixture()
if mode == "missing_decref":
    for _ in range(4):
        predict()
if mode == "addresses":
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    kept = [libc.malloc(size) for size in [100, 1 << 20] * 2]
if mode == "losses":
    for step in range(10_000):
        kept.append(sum(range(100)) / (step + 1))
if mode == "log":
    for step in range(60_000):
        kept.append({"step": step, "loss": 1 / (step + 1)})
if mode == "environment":
    for step in range(2000):
        os.environ["CURRENT_TEST"] = f"test_{step}"
