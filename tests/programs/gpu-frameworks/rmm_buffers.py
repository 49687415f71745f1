# RMM's pool, as cuDF and the rest of RAPIDS use it.
# needs: gpu module=rmm
# run: clean
# expect: pools name~RMM memory=device peak_reserved=1GiB in_use<=2MiB
# run: figures
# expect: pools name~RMM memory=device in_use>=1MiB
# run: kept
# expect: growing pool~RMM memory=device at=buffer bytes>=290MiB bytes<=315MiB
# expect: maybe growing
# findings: 1
# text: held by: __main__.kept \(list
import sys

import rmm
from _figures import assert_figures

mode, kept = sys.argv[1], []
pool = rmm.mr.PoolMemoryResource(rmm.mr.CudaMemoryResource(), initial_pool_size=1 << 30)
counted = rmm.mr.StatisticsResourceAdaptor(pool)
rmm.mr.set_current_device_resource(counted)
for step in range(300):
    buffer = rmm.DeviceBuffer.to_device(bytes((1 << 20) + 256 * step))  # @buffer
    assert not any(buffer.tobytes()[:10_000])
    kept += [buffer] if mode == "kept" or (mode == "figures" and step < 20) else []
if mode == "figures":
    assert_figures("RMM", in_use=counted.allocation_counts.current_bytes, reserved=pool.pool_size())
