# Fits a line in 60,000 steps of plain Python, and saves the result. It logs every hundredth step (under
# 200 KiB of small objects), or every step (over 10 MiB), though only the last entry is ever read.
# run: 100
# gate: 0
# run: 1
# gate: 1
# first: log
import json
import random
import sys

every = int(sys.argv[1])
rng = random.Random(16)
LOG = []
slope = offset = 0.0

for step in range(60000):
    x = rng.uniform(-1, 1)
    error = slope * x + offset - (3 * x + 1 + rng.gauss(0, 0.1))
    slope -= 0.01 * error * x
    offset -= 0.01 * error
    if step % every == 0:
        LOG.append({"step": step, "loss": error * error})  # @log

with open("fit.json", "w") as out:
    json.dump({"slope": slope, "offset": offset, **LOG[-1]}, out)
