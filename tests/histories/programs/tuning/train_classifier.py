# Trains a small network with Adam and saves it. `activations` keeps each step's hidden layer by mistake.
# run: plain
# gate: 0
# run: best_checkpoint
# gate: 0
# run: activations
# gate: 1
# first: hidden
import copy
import os
import sys

import torch
from torch import nn

os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.abspath("cache")
mode = sys.argv[1]
torch.manual_seed(10)
torch.set_num_threads(1)
inputs = torch.randn(2048, 64)
labels = inputs[:, :10].argmax(dim=1)
body, head = nn.Linear(64, 128), nn.Linear(128, 10)
model = nn.ModuleList([body, head])
optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
activations, best, best_loss = [], None, float("inf")

for _ in range(20):
    total = 0.0
    for batch in torch.randperm(2048).split(64):
        hidden = body(inputs[batch]).relu()  # @hidden
        loss = nn.functional.cross_entropy(head(hidden), labels[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
        if mode == "activations":
            activations.append(hidden.detach())
    if mode == "best_checkpoint" and total < best_loss:
        best, best_loss = copy.deepcopy(model.state_dict()), total

torch.save(best or model.state_dict(), "model.pt")
