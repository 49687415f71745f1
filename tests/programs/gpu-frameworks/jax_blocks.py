# Arrays inside XLA's reserve have their real size, and the pool's use is JAX's own figure.
# needs: gpu module=jax
# run: XLA_PYTHON_CLIENT_MEM_FRACTION=.05 figures
# expect: pools name~XLA memory=device in_use>=1MiB
# run: XLA_PYTHON_CLIENT_PREALLOCATE=false kept
# expect: growing pool~XLA memory=device bytes>=1100MiB bytes<=1400MiB
# expect: maybe growing
# findings: 1
# text: held by: __main__.kept \(list
# run: XLA_PYTHON_CLIENT_MEM_FRACTION=.01 too-large
# status: 1
# expect: failures kind=out-of-memory bytes=4GiB
# text: out of memory
import sys
import time

import jax
from _figures import assert_figures

mode, kept = sys.argv[1], []
update = jax.jit(lambda weights: weights - 0.01 * jax.numpy.tanh(weights))
weights = jax.numpy.ones((1024, 1024))
for _ in range(300):
    weights = update(weights).block_until_ready()
    kept += [weights] if mode == "kept" else []
    time.sleep(0.005)
if mode == "figures":
    assert_figures("XLA", "device", in_use=jax.devices()[0].memory_stats()["bytes_in_use"])
if mode == "too-large":
    jax.numpy.ones((1024, 1024, 1024)).block_until_ready()
