# A tensor's storage and an autograd graph are native, and lead back to the variable all the same.
# needs: module=torch
# json: no
# run: outputs
# result: leaks
# findings: 1
# text: held by: __main__\.kept \(list, 60 items\) → Tensor
# run: graph
# result: leaks
# findings: 1
# text: held by: __main__\.total \(Tensor\)
# run: hook
# result: leaks
# findings: 1
# text: held by: __main__\.model\._forward_hooks \(OrderedDict, 60 items\) → function → batch in its closure \(Tensor\)
import sys

import torch

model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 256))
kept, total = [], 0


def watch(batch):
    model.register_forward_hook(lambda *_: None if batch is not None else 0)


for _ in range(60):
    batch = torch.randn(256, 256)
    output = model(batch)
    if sys.argv[1] == "outputs":
        kept.append(output.detach())
    if sys.argv[1] == "graph":
        total = total + output.square().mean()
    if sys.argv[1] == "hook":
        watch(batch)
