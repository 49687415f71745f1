# A captured CUDA graph is replayed. A call that the capture forbids would make it fail.
# needs: gpu module=torch
# run: PYTORCH_CUDA_ALLOC_CONF=backend:native
# run: PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True
# run: PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync
import time

import torch
from _torch_model import digest, images, model, note

torch.set_grad_enabled(False)
batch = images.cuda()
side = torch.cuda.Stream()
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    for _ in range(3):
        model(batch)
torch.cuda.current_stream().wait_stream(side)

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph, stream=side):
    output = model(batch)
for step in range(200):
    batch.copy_(images.roll(step, 0))
    graph.replay()
    note(output)
    time.sleep(0.01)
print(digest.hexdigest())
