"""For each line of stdin, runs that many ResNet-18 steps on the GPU and prints the median seconds."""

import statistics
import sys
import time

import torch
import torchvision

model = torchvision.models.resnet18().cuda().eval()
images = torch.randn(8, 3, 224, 224).pin_memory()


def step() -> float:
    start = time.perf_counter()
    with torch.no_grad():
        model(images.cuda())
    torch.cuda.synchronize()
    return time.perf_counter() - start


for line in sys.stdin:
    print(statistics.median(step() for _ in range(int(line))), flush=True)
