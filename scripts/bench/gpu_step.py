"""For each line of stdin, runs that many steps of a job on the GPU and prints the median seconds."""

import statistics
import sys
import time
from collections.abc import Callable

import torch

DEVICE = "cuda"


def resnet() -> Callable[[], object]:
    """Inference on a small batch, so that the card waits for the host."""
    import torchvision

    model = torchvision.models.resnet18().to(DEVICE).eval()
    images = torch.randn(8, 3, 224, 224).pin_memory()

    def step() -> None:
        with torch.no_grad():
            model(images.to(DEVICE))

    return step


def transformer() -> Callable[[], object]:
    """Training of an encoder with the size of BERT-base, in mixed precision, on 16 texts of 128 tokens."""
    words, width = 30_000, 768
    layer = torch.nn.TransformerEncoderLayer(width, 12, 4 * width, activation="gelu", batch_first=True)
    parts = [torch.nn.Embedding(words, width), torch.nn.TransformerEncoder(layer, 12)]
    model = torch.nn.Sequential(*parts, torch.nn.Linear(width, words)).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    def step() -> float:
        tokens = torch.randint(words, (16, 128)).to(DEVICE)
        with torch.autocast(DEVICE, torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


def seconds(step: Callable[[], object]) -> float:
    start = time.perf_counter()
    step()
    torch.cuda.synchronize()
    return time.perf_counter() - start


if __name__ == "__main__":
    job = {"resnet": resnet, "transformer": transformer}[sys.argv[1]]()
    for line in sys.stdin:
        print(statistics.median(seconds(job) for _ in range(int(line))), flush=True)
