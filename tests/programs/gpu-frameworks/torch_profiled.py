# torch.profiler watches the driver too, through CUPTI, and must still see the kernels.
# needs: gpu module=torch
# run:
import time

import torch
from _torch_model import digest, images, model, note
from torch.profiler import ProfilerActivity, profile

torch.set_grad_enabled(False)
with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA], profile_memory=True) as profiler:
    for _ in range(5):
        note(model(images.cuda()))
print(
    "kernels seen:", any(event.device_type == torch.autograd.DeviceType.CUDA for event in profiler.events())
)
for _ in range(300):
    note(model(images.cuda()))
    time.sleep(0.01)
print(digest.hexdigest())
