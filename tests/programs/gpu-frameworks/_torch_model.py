"""A small network that uses cuDNN and cuBLAS, with results that are the same on every run."""

import hashlib
import os

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"

import torch
from torch import nn

torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
torch.backends.cudnn.benchmark = False

model = nn.Sequential(
    nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.ReLU(), nn.Flatten(), nn.Linear(32 * 60 * 60, 10)
).cuda()
images = torch.randn(16, 3, 64, 64).pin_memory()
digest = hashlib.sha256()


def note(result):
    assert result.isfinite().all()
    digest.update(result.detach().cpu().numpy().tobytes())
