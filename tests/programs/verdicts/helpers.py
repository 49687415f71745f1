# Installed programs leave their memory to the exit.
# needs: command=make
# run: pipe
# run: make
import os
import subprocess
import sys
from pathlib import Path

if sys.argv[1] == "pipe":
    subprocess.run("seq 1000 | sort -rn | tr 1 2 | tail -1", shell=True, check=True)
else:
    targets = " ".join(f"case{number}.passed" for number in range(150))
    Path("Makefile").write_text(f"test: {targets}\n%.passed:\n\ttrue\n")
    os.execvp("make", ["make", "-s", "test"])
