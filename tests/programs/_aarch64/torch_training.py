# PyTorch's wheel for aarch64, in a training loop that keeps nothing, or every output.
# needs: module=torch
# run: clean
# run: leak
# expect: growing pool~CPU at=output bytes>=14MiB bytes<=15MiB
# expect: maybe growing
# findings: 1
# text: torch_training\.py:\d+
# text: held by: __main__\.kept \(list, 60 items\) → Tensor
import sys

import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(8, 256), torch.nn.ReLU())
kept = []

for _ in range(60):
    output = model(torch.randn(256, 8))  # @output
    model.zero_grad()
    output.square().mean().backward()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter -= 0.01 * parameter.grad
    if sys.argv[1] == "leak":
        kept.append(output.detach())
