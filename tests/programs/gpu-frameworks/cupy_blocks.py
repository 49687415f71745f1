# CuPy's pools cache a block for each new size, which is no leak. Arrays that the program keeps are one.
# needs: gpu module=cupy
# run: new-sizes
# expect: pools name~CuPy memory=device peak_reserved>=300MiB in_use<=8MiB
# text: free_all_blocks
# run: figures
# expect: pools name~CuPy memory=pinned in_use=12MiB reserved=16MiB
# run: device
# expect: growing pool~CuPy memory=device at=device bytes>=590MiB bytes<=602MiB
# expect: maybe growing
# findings: 1
# text: held by: __main__.kept \(list
# run: pinned
# expect: growing pool~CuPy memory=pinned at=pinned bytes>=290MiB bytes<=301MiB
# expect: maybe growing
# findings: 1
# text: held by: __main__.kept \(list
# run: GPULEAK_MODE=gpu device
# expect: growing pool~CuPy memory=device at=device bytes>=590MiB bytes<=602MiB
import sys

import cupy
import cupyx
from _figures import assert_figures

mode, kept = sys.argv[1], []
if mode == "figures":
    staged = [cupyx.empty_pinned(3 << 20, "uint8") for _ in range(4)]
    arrays = [cupy.empty(1000 * size + 1) for size in range(20)]
    del staged[0], arrays[::2]
    arrays[0].data.mem.free()
    pool = cupy.get_default_memory_pool()
    assert_figures("CuPy", "device", in_use=pool.used_bytes(), reserved=pool.total_bytes())
    sys.exit()
for step in range(300):
    signal = cupy.ones((1 << 19) + (step * 1024 if mode == "new-sizes" else 0), "float32")
    power = signal * signal  # @device
    staged = cupyx.empty_pinned(1 << 20, "uint8")  # @pinned
    kept += {"device": [power], "pinned": [staged]}.get(mode, [])
    assert power[step] == 1
