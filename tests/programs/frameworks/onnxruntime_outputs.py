# ONNX Runtime's arena under Python. `count` ends without teardown, so that its blocks are still out:
# 64 KiB of weights, and seven outputs.
# needs: module=onnxruntime module=onnx
# run: clean
# expect: pools name~ONNX memory=host peak_reserved>=1MiB in_use>=64KiB in_use<=128KiB
# run: count
# json: no
# findings: 0
# text: In use: 92.0 KiB\. Cached
# run: keep
# expect: growing pool~ONNX at=run objects>=190
# expect: maybe growing at=run
# run: too-small
# expect: pools name~ONNX peak_reserved>=256KiB in_use>=200KiB in_use<=252KiB
# expect: maybe growing at=run
import ctypes
import os
import sys

import onnxruntime
from _onnx_model import INPUT, model

mode = sys.argv[1]
mark = getattr(ctypes.CDLL(None), "gpuleak_mark", lambda label: None)
onnxruntime.disable_telemetry_events()
options = onnxruntime.SessionOptions()
if mode == "too-small":
    arena = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    place = onnxruntime.OrtMemoryInfo("Cpu", arena, 0, onnxruntime.OrtMemType.DEFAULT)
    onnxruntime.create_and_register_allocator(place, onnxruntime.OrtArenaCfg(256 << 10, 0, -1, -1))
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.log_severity_level = 4
session = onnxruntime.InferenceSession(model(), options, providers=["CPUExecutionProvider"])
feed = {"x": onnxruntime.OrtValue.ortvalue_from_numpy(INPUT)}
results = []


def serve(steps):
    for _ in range(steps):
        if mode == "clean":
            results.clear()
        results.append(session.run_with_ort_values(["y"], feed))  # @run
        mark(b"step")


if mode == "too-small":
    # The arena's exception passes through the hook.
    try:
        serve(200)
        sys.exit("the arena has no limit")
    except Exception as error:
        assert "Available memory" in str(error), error
else:
    serve(7 if mode == "count" else 200)
if mode == "count":
    os._exit(0)
