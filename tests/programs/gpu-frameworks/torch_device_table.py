# ResNet-18 inference. Most of what the process has of the card is the driver's, and it is explained.
# needs: gpu idle-card module=torch module=torchvision
# expect: pools memory=device peak_reserved>=100000000
# expect: devices ordinal=0 traced>=100000000 driver>=100MiB unexplained<=5% unexplained>=-5%
# run:
import time

import torch
import torchvision

torch.set_grad_enabled(False)
model = torchvision.models.resnet18().cuda().eval()
images = torch.randn(8, 3, 224, 224).pin_memory()
for step in range(200):
    scores = model(images[: 1 + step % 8].cuda())
    time.sleep(0.01)
print(tuple(scores.shape))
