# Runs a torch encoder on 700 batches. `gallery` first embeds a gallery to search in, and `hook` leaves a
# debugging hook in place that copies one layer's output at each call.
# run: plain
# gate: 0
# run: gallery
# gate: 0
# run: hook
# gate: 1
# first: hook
import sys

import torch
from torch import nn

mode = sys.argv[1]
torch.manual_seed(22)
torch.set_num_threads(1)
encoder = nn.Sequential(nn.Linear(128, 256), nn.GELU(), nn.LayerNorm(256), nn.Linear(256, 64)).eval()
SEEN = []


def debug(module, inputs, output):
    SEEN.append(output.clone())  # @hook


if mode == "hook":
    encoder[1].register_forward_hook(debug)

with torch.inference_mode():
    gallery = [encoder(torch.randn(32, 128)) for _ in range(60 if mode == "gallery" else 1)]
    total = 0.0
    for _ in range(700):
        rows = int(torch.randint(8, 40, ()))
        queries = encoder(torch.randn(rows, 128))
        total += max(float((queries @ shard.T).max()) for shard in gallery) / rows
print(total)
