# Device memory, pinned memory and handles lead back to a variable, and a cycle of tensors is no leak.
# needs: gpu module=torch
# json: no
# run: device
# result: leaks
# findings: 1
# text: held by: kept in train\(\) \(list, [\d,]+ items\) → Tensor
# run: pinned
# result: leaks
# text: held by: kept in train\(\) \(list, [\d,]+ items\) → Tensor
# run: events
# result: leaks
# text: held by: kept in train\(\) \(list, [\d,]+ items\) → Event
# run: cycles
# text: MiB of device memory waited in reference cycles
import gc
import sys

import torch


def train(mode):
    model, kept = torch.nn.Linear(1024, 1024, device="cuda"), []
    for _ in range(6000 if mode == "events" else 300):
        output = model(torch.randn(512, 1024, device="cuda")).detach()
        if mode == "device":
            kept.append(output)
        if mode == "pinned":
            kept.append(torch.empty(1 << 20, dtype=torch.uint8, pin_memory=True))
        if mode == "events":
            kept.append(torch.cuda.Event())
            kept[-1].record()
        if mode == "cycles":
            gc.disable()
            record = [output]
            record.append(record)
        torch.cuda.synchronize()


train(sys.argv[1])
