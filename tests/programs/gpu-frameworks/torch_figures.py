# At a mark, the pool's figures are PyTorch's own, to the byte.
# needs: gpu module=torch
# expect: pools memory=device peak_reserved>=10000000
# run:
# run: PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True
import torch
from _figures import assert_figures
from _torch_model import images, model

kept = [model(images[:size].cuda()) for size in range(1, 17)]
del kept[::2]
torch.cuda.empty_cache()
assert_figures("caching allocator", in_use=torch.cuda.memory_allocated(), reserved=torch.cuda.memory_reserved())
