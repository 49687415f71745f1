"""Builds the doubles of the CUDA driver, NVML and the CUDA runtime, and stands in for nvcc."""

import fcntl
import hashlib
import shlex
import shutil
from pathlib import Path

from .machine import TESTS
from .outcome import Wrong
from .process import execute

SOURCES = TESTS / "double"
INCLUDE = shlex.quote(str(SOURCES / "include"))
COMPILER = f"g++ -std=c++17 -I{INCLUDE} -include cuda_runtime.h -xc++"
BUILD_LIMIT = 600


def build(cache: Path) -> Path:
    """The folder with `driver/` and `runtime/`, built once for each state of the sources."""
    digest = hashlib.sha256()
    for path in sorted(path for path in SOURCES.rglob("*") if path.is_file()):
        digest.update(path.read_bytes())
    folder = cache / f"double-{digest.hexdigest()[:16]}"
    cache.mkdir(parents=True, exist_ok=True)
    with open(cache / "double.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            ended = execute(["sh", str(SOURCES / "build.sh")], folder, {}, BUILD_LIMIT)
            if ended.status:
                raise Wrong(f"the double does not build:\n{ended.err[-3000:]}")
            (folder / "complete").touch()
    return folder


def flags(for_nvcc: str, built: Path) -> str:
    """What g++ needs to do as nvcc does with these flags."""
    runtimes = {"shared": "-lcudart", "none": "", "static": "-lcudart_static"}
    runtime = next((kind for kind in runtimes if f"-cudart {kind}" in for_nvcc), "static")
    own, joint, later_commands = for_nvcc.partition("&&")
    own = own.replace(f"-cudart {runtime}", "").replace("-x c++", "")
    own = own.replace("--default-stream per-thread", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM")
    folders = shlex.join([f"-L{built / 'runtime'}", f"-L{built / 'driver'}"])
    return f"-xnone {own} {folders} {runtimes[runtime]} {joint}{later_commands}"
