# Writes rows to 14 compressed CSV parts, then a manifest. With `rejects`, a fifth of the rows also go to a
# local list that nothing reads. With `workers`, the same happens to a global in two worker processes.
# run: plain
# gate: 0
# run: rejects
# gate: 1
# first: row
# run: workers
# gate: 1
# first: row
import csv
import gzip
import json
import random
import sys
from concurrent.futures import ProcessPoolExecutor

mode = sys.argv[1]
WORKER_REJECTS = []


def write_part(part, rejects=WORKER_REJECTS):
    rng = random.Random(part)
    rows = [(rng.random(), rng.randbytes(350).hex()) for _ in range(1200)]  # @row
    rows.sort()
    with gzip.open(f"part{part}.csv.gz", "wt", compresslevel=1, newline="") as out:
        csv.writer(out).writerows(rows)
    if mode != "plain":
        rejects.extend(row for row in rows if row[0] < 0.2)
    return len(rows)


def export():
    if mode == "workers":
        with ProcessPoolExecutor(2) as pool:
            return list(pool.map(write_part, range(14)))
    rejects = []
    return [write_part(part, rejects) for part in range(14)]


if __name__ == "__main__":
    counts = export()
    with open("manifest.json", "w") as manifest:
        json.dump({"rows": counts}, manifest)
