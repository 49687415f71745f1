# CuPy's real pools, on memory from malloc.
# run: new-sizes
# expect: pools name~CuPy peak_reserved>=300MiB in_use<=8MiB
# run: figures
# expect: pools name~pinned in_use=12MiB reserved=16MiB
# run: device
# expect: growing pool~CuPy at=device bytes>=590MiB bytes<=602MiB
# expect: maybe growing
# findings: 1
# text: held by: __main__.kept \(list
# run: pinned
# expect: growing pool~CuPy at=pinned bytes>=290MiB bytes<=301MiB
# expect: maybe growing
# findings: 1
# text: held by: __main__.kept \(list
import sys

import _cupy_on_host  # noqa: F401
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
    assert_figures("CuPy memory", in_use=pool.used_bytes(), reserved=pool.total_bytes())
    sys.exit()
for step in range(300):
    power = cupy.empty((1 << 19) + (step * 1024 if mode == "new-sizes" else 0), "float32")  # @device
    staged = cupyx.empty_pinned(1 << 20, "uint8")  # @pinned
    kept += {"device": [power], "pinned": [staged]}.get(mode, [])
    assert sum(range(10_000)) > 0
