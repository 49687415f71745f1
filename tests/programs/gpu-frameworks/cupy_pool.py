# CuPy's pool, and kernels that it compiles as it goes. It never calls cudaMalloc by name.
# needs: gpu module=cupy
# expect: pools memory=device peak_reserved>=16000000
# run:
import hashlib
import time

import cupy

digest = hashlib.sha256()
matrix = (cupy.arange(1_000_000) % 7).astype(cupy.float64).reshape(1000, 1000)
with cupy.cuda.Stream():
    for step in range(200):
        digest.update(((matrix + step) @ matrix).sum(axis=0).get().tobytes())
        time.sleep(0.01)
print(digest.hexdigest())
