"""Prints the median time of a ResNet-18 inference step on the GPU, in milliseconds."""

import statistics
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


times = [step() for _ in range(1200)]
print(f"{1000 * statistics.median(times[200:]):.4f}")
