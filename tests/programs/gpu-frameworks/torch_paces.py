# The GPU runs behind the script. Results are kept in a loop of milliseconds, or a model is moved and used once.
# needs: gpu module=torch
# run: keep
# expect: growing memory=device at=kept objects=100
# expect: maybe growing memory=host
# run: reuse
# run: load
import sys

import torch

x = torch.randn(4096, 4096, device="cuda")
if sys.argv[1] == "keep":
    kept = [x @ x for _ in range(100)]  # @kept
if sys.argv[1] == "reuse":
    outputs = [torch.empty_like(x) for _ in range(8)]
    for step in range(300):
        torch.matmul(x, x, out=outputs[step % 8])
if sys.argv[1] == "load":
    model = torch.nn.Sequential(*[torch.nn.Linear(4096, 4096) for _ in range(24)]).cuda()
    with torch.no_grad():
        model(x)
torch.cuda.synchronize()
