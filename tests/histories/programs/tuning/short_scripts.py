# Scripts of one step: sort an array, compress a buffer, or rewrite a settings file.
# run: sort
# gate: 0
# run: compress
# gate: 0
# run: settings
# gate: 0
import gzip
import json
import random
import sys
from pathlib import Path

if sys.argv[1] == "sort":
    import numpy as np

    values = np.random.default_rng(15).random(4_000_000)
    ordered = np.sort(values)
    print(ordered[len(ordered) // 2])
elif sys.argv[1] == "compress":
    text = random.Random(15).randbytes(2_000_000).hex().encode()
    packed = gzip.compress(text)
    Path("dump.gz").write_bytes(packed)
else:
    settings = json.loads('{"workers": 2, "paths": ["a", "b"]}')
    settings["workers"] *= 2
    Path("settings.json").write_text(json.dumps(settings, indent=2))
