# PyTorch's cache of pinned memory has its own figures, and a kept batch shows the line that pinned it.
# needs: gpu module=torch
# run: clean
# expect: pools name~pinned memory=pinned peak_reserved>=1MiB in_use<=4MiB
# run: figures
# expect: pools name~pinned memory=pinned in_use>=1MiB
# run: kept
# expect: growing pool~pinned memory=pinned at=pin bytes>=290MiB bytes<=301MiB
# expect: maybe growing
# findings: 1
# text: held by: __main__.kept \(list
import sys

import torch
from _figures import assert_figures

mode, kept = sys.argv[1], []
if mode == "figures":
    torch.cuda.init()  # Until then it has no counters.
    kept = [torch.empty(50_000 * size + 1, pin_memory=True) for size in range(20)]
    counters = torch.cuda.host_memory_stats()
    reserved = counters["allocated_bytes.current"]
    assert_figures("pinned", in_use=counters["active_bytes.current"], reserved=reserved)
    # In PyTorch 2.11 that counter misses a release.
    del kept[::2]
    sizes = [1 << (tensor.nbytes - 1).bit_length() for tensor in kept]
    assert_figures("pinned", in_use=sum(sizes), reserved=reserved)
    sys.exit()
for step in range(300):
    batch = torch.ones(200_000 + step).pin_memory()  # @pin
    assert batch.cuda(non_blocking=True).sum() == len(batch)
    kept += [batch] if mode == "kept" else []
