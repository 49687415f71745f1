# The peak inside the pool is PyTorch's own, to the byte, and has the line that made it.
# needs: gpu module=torch
# expect: at_peak peak.pool~caching at=scores bytes=256MiB
# text: device memory of GPU 0: peak
# run:
# run: threads
# run: PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True threads
import ctypes
import json
import os
import random
import subprocess
import sys
import threading
from pathlib import Path

import torch
from _torch_model import images, model


def without_stacks(fields):
    return None if "language" in fields or "frames" in fields else fields


def reported():
    gpuleak = Path(os.environ["LD_PRELOAD"].split(":")[0]).with_name("gpuleak")
    traces = Path(os.environ["GPULEAK_OUT"]).glob(f"*.{os.getpid()}.*")
    environment = {**os.environ, "LD_PRELOAD": ""}
    command = [gpuleak, "report", "--format=json", *traces]
    # Parsed whole, the report would be the script's last rise, and so a leak.
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as report:
        [process] = json.load(report.stdout, object_hook=without_stacks)["processes"]
    in_use = [peak["bytes"] for peak in process["peaks"] if "caching allocator" in (peak["pool"] or "")]
    reserved = [pool["peak_reserved"] for pool in process["pools"] if "caching allocator" in pool["name"]]
    return in_use + reserved


def churn(seed):
    sizes, kept = random.Random(seed), [None] * 8
    for step in range(2000):
        kept[step % len(kept)] = torch.empty(sizes.randrange(1, 4 << 20), dtype=torch.uint8, device="cuda")


def attend():
    scores = torch.empty(256 << 20, dtype=torch.uint8, device="cuda")  # @scores
    model(images.cuda()).sum().backward()
    threads = [threading.Thread(target=churn, args=[seed]) for seed in range(8) if "threads" in sys.argv]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    del scores


attend()
torch.cuda.empty_cache()
model(images.cuda())
if mark := getattr(ctypes.CDLL(None), "gpuleak_mark", None):
    mark(b"figures")
    figures, expected = reported(), [torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()]
    assert figures == expected, (figures, expected)
