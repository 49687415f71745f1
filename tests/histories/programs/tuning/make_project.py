# Runs make on a project of eight small C++ files and a table that this script generates as a build step.
# With `hoarding`, the generator keeps each block that it has already written.
# run: streaming
# gate: 0
# run: hoarding
# gate: 1
# first: block
import os
import random
import subprocess
import sys
import zlib
from pathlib import Path

BLOCKS = []
MAKEFILE = """\
check: app
\t./app
app: main.o table.o {objects}
\tg++ -o $@ $^
%.o: %.cc
\tg++ -O1 -c $<
table.cc:
\t'{python}' '{script}' {mode} $@
"""


def generate(path):
    rng = random.Random(13)
    with open(path, "w") as out:
        out.write("unsigned table[] = {\n")
        for _ in range(1500):
            block = rng.randbytes(16384)  # @block
            out.write(f"{zlib.crc32(block)}u,\n")
            if sys.argv[1] == "hoarding":
                BLOCKS.append(block)
        out.write("};\n")


def build():
    for n in range(7):
        Path(f"part{n}.cc").write_text(f"#include <cstdio>\nvoid part{n}() {{ std::puts(__FILE__); }}\n")
    Path("main.cc").write_text("void part0();\nint main() { part0(); }\n")
    objects = " ".join(f"part{n}.o" for n in range(7))
    rules = MAKEFILE.format(objects=objects, python=sys.executable, script=__file__, mode=sys.argv[1])
    Path("Makefile").write_text(rules)
    subprocess.run(["make", "-s", "-j2"], check=True, env={**os.environ, "TMPDIR": "."})


if len(sys.argv) > 2:
    generate(sys.argv[2])
else:
    build()
