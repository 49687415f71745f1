# Steps of a release: build six C files with make, pack sources through a pipeline, or hash one large file.
# run: build
# gate: 0
# run: pack
# gate: 0
# run: hash
# gate: 0
import hashlib
import os
import random
import subprocess
import sys
from pathlib import Path

os.environ["TMPDIR"] = "."
for n in range(6):
    Path(f"unit{n}.c").write_text(f"#include <string.h>\nint f{n}(char *s) {{ return strlen(s) + {n}; }}\n")

if sys.argv[1] == "build":
    objects = " ".join(f"unit{n}.o" for n in range(6))
    Path("Makefile").write_text(f"CC = gcc\nlibunits.so: {objects}\n\t$(CC) -shared -o $@ $^\n")
    subprocess.run(["make", "-s", "CFLAGS=-O2 -fPIC"], check=True)
elif sys.argv[1] == "pack":
    script = """
    find . -name 'unit*.c' | sort | tar cf - -T - | gzip > sources.tgz
    for file in unit*.c; do sha256sum "$file"; done | awk '{print $2, $1}' | sed 's/ /: /' > sums.txt
    """
    subprocess.run(["sh", "-ec", script], check=True)
else:
    Path("image.bin").write_bytes(random.Random(24).randbytes(24_000_000))
    image = Path("image.bin").read_bytes()
    print(hashlib.sha256(image).hexdigest())
