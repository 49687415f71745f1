# Serves predictions and loads new weights seven times. It keeps the current ones, two for a rollback, or all.
# run: current
# gate: 0
# run: rollback
# gate: 0
# run: all
# gate: 1
# first: weights
import sys

import numpy as np

KEEP = {"current": 1, "rollback": 2, "all": 1000}[sys.argv[1]]
VERSIONS = []
rng = np.random.default_rng(9)

for version in range(7):
    VERSIONS.append(rng.random((2048, 2048), dtype=np.float32))  # @weights
    del VERSIONS[:-KEEP]
    votes = 0
    for _ in range(150):
        rows = rng.integers(0, 2048, 64)
        votes += int(np.tanh(VERSIONS[-1][rows]).sum(axis=0).argmax())
    print(version, votes)
