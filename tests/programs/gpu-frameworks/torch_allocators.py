# Training and inference with changing batch sizes, under each of PyTorch's allocators.
# needs: gpu module=torch
# expect: pools memory=device peak_reserved>=20MiB
# run: PYTORCH_CUDA_ALLOC_CONF=backend:native native
# run: PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True native
# run: PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync cudaMallocAsync
import sys
import time

import torch
from _torch_model import digest, images, model, note

assert torch.cuda.get_allocator_backend() == sys.argv[1]
for step in range(200):
    loss = model(images[: 1 + step % 16].cuda(non_blocking=True)).square().mean()
    loss.backward()
    with torch.no_grad():
        for weight in model.parameters():
            weight -= 1e-5 * weight.grad
    model.zero_grad()
    note(loss)
    if step % 50 == 20:
        torch.cuda.empty_cache()
    time.sleep(0.01)
print(digest.hexdigest())
