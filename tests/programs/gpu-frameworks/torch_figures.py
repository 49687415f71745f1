# At a mark, the pool's figures are PyTorch's own, to the byte.
# needs: gpu module=torch
# expect: pools memory=device peak_reserved>=10000000
# run:
# run: PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True
import ctypes
import json
import os
import re
import subprocess
from pathlib import Path

import torch
from _torch_model import images, model


def reported():
    gpuleak = Path(os.environ["LD_PRELOAD"].split(":")[0]).with_name("gpuleak")
    traces = Path(os.environ["GPULEAK_OUT"]).glob(f"*.{os.getpid()}.*")
    environment = {**os.environ, "LD_PRELOAD": ""}
    text = subprocess.check_output([gpuleak, "report", "--format=json", *traces], env=environment)
    pools, _ = json.JSONDecoder().raw_decode(text[re.search(rb'"pools":', text).end() :].decode())
    return [(pool["in_use"], pool["reserved"]) for pool in pools if "caching allocator" in pool["name"]]


kept = [model(images[:size].cuda()) for size in range(1, 17)]
del kept[::2]
torch.cuda.empty_cache()
if mark := getattr(ctypes.CDLL(None), "gpuleak_mark", None):
    mark(b"figures")
    figures, expected = reported(), (torch.cuda.memory_allocated(), torch.cuda.memory_reserved())
    assert figures == [expected], (figures, expected)
