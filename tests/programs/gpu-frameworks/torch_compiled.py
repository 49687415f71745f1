# torch.compile builds Triton kernels and loads them through the driver. Each run starts with an
# empty cache. The compilers that it starts are traced too, and do lose memory.
# needs: gpu module=torch module=triton
# expect: maybe lost|indirect|growing process.command!~torch_compiled.py
# expect: maybe failures process.command!~torch_compiled.py
# run: TORCHINDUCTOR_COMPILE_THREADS=1
import hashlib
import os
import tempfile
import time

cache = tempfile.mkdtemp(dir=os.getcwd())
os.environ.update(TORCHINDUCTOR_CACHE_DIR=cache, TRITON_CACHE_DIR=cache)

import torch  # noqa: E402


# Whole numbers, so that the result doesn't depend on which kernel the tuner picks.
@torch.compile(fullgraph=True)
def score(values):
    return (torch.relu(values * 3 - 100) % 17).sum(dim=1)


digest = hashlib.sha256()
values = torch.arange(1 << 20, device="cuda").reshape(1024, 1024)
for step in range(400):
    digest.update(score(values + step).cpu().numpy().tobytes())
    time.sleep(0.01)
print(digest.hexdigest())
