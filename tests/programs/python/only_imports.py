# Imports are no growth, though a distribution's interpreter has no symbols for its import machinery.
# needs: command=/usr/bin/python3
# run: start
import contextlib
import os
import pkgutil
import sys

PACKAGES = ["asyncio", "concurrent", "email", "encodings", "http", "logging", "multiprocessing", "xml"]
MODULES = [
    "argparse",
    "_pydecimal",
    "doctest",
    "imaplib",
    "mailbox",
    "pickletools",
    "pydoc",
    "tarfile",
    "zipfile",
]

if sys.argv[1] == "start":
    os.execv("/usr/bin/python3", ["/usr/bin/python3", __file__, "import"])
for package in PACKAGES:
    MODULES += [module.name for module in pkgutil.walk_packages(__import__(package).__path__, f"{package}.")]
for name in MODULES:
    if not name.endswith("__main__"):
        with contextlib.suppress(ImportError):
            __import__(name)
