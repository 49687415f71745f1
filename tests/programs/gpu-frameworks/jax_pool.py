# XLA reserves a share of the card at start, here a small one, or grows its pool as it goes.
# needs: gpu module=jax
# run: XLA_PYTHON_CLIENT_MEM_FRACTION=.05
# expect: pools memory=device peak_reserved>=200000000
# run: XLA_PYTHON_CLIENT_PREALLOCATE=false
# expect: pools memory=device peak_reserved>=4000000
import hashlib
import time

import jax
import numpy

assert jax.default_backend() == "gpu"
digest = hashlib.sha256()
# Small whole numbers, so that the result doesn't depend on which kernel the tuner picks.
matrix = jax.numpy.asarray((numpy.arange(1_000_000) % 3).astype(numpy.float32).reshape(1000, 1000))
product = jax.jit(lambda left, shift: ((left + shift) @ left).max(axis=0))
for step in range(300):
    digest.update(numpy.asarray(product(matrix, float(step % 5))).tobytes())
    time.sleep(0.01)
print(digest.hexdigest())
