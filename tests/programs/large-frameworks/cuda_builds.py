# A framework's CUDA build, loaded without a card: its pools get their hooks, and our rules name its functions.
# needs: command=nm
# run: torch
# needs: module=torch
# run: jax
# needs: module=jax_plugins
# run: rmm
# needs: module=rmm
import ctypes
import fnmatch
import importlib
import os
import subprocess
import sys
from pathlib import Path

import tomllib

RULES = tomllib.loads((Path(__file__).parents[3] / "analyzer/src/knowledge/builtin.toml").read_text())
SITE = next(Path(folder) for folder in sys.path if folder.endswith("site-packages"))
word = ctypes.c_size_t


def lines_of(command, library, pattern):
    """Those that match, of the hundreds of MB that the command prints."""
    script = ["sh", "-c", f'{command} "$0" | grep -E "$1"', library, pattern]
    return subprocess.run(script, env={"PATH": os.defpath}, capture_output=True, text=True).stdout.splitlines()


def ranges(name):
    lines = [line.split() for line in Path("/proc/self/maps").read_text().splitlines() if name in line]
    return [range(*(int(bound, 16) for bound in line[0].split("-"))) for line in lines]


def assert_hooked(library, places):
    """Each place is an address in the library's file."""
    assert places
    # A handle starts with the library's bias.
    base, shim = word.from_address(ctypes.CDLL(library)._handle).value, ranges("libgpuleak.so")
    for place in places if shim else []:
        assert any(word.from_address(base + place).value in each for each in shim), hex(place)


def relocated_to(library, pattern):
    """The words that point to a function with such a name, whether that is exported or not."""
    own = [line[:16].lstrip("0") for line in lines_of("nm --defined-only", library, pattern)]
    wanted = "|".join([pattern.replace("$", " "), *(f"RELATIVE +{address}$" for address in own)])
    return [int(line.split()[0], 16) for line in lines_of("readelf -rW", library, wanted)]


def assert_named(library, patterns):
    names = [line[19:].partition("(")[0] for line in lines_of("nm -C", library, " [tT] at::cuda::")]
    assert patterns and not [pattern for pattern in patterns if not fnmatch.filter(names, pattern)]


if sys.argv[1] == "torch":
    importlib.import_module("torch")
    cuda, c10 = SITE / "torch/lib/libtorch_cuda.so", SITE / "torch/lib/libc10_cuda.so"
    assert_hooked(c10, relocated_to(c10, "reportMemoryUsageToProfiler|reportOutOfMemoryToProfiler"))
    # The first is the base class's, which is never used.
    assert_hooked(cuda, relocated_to(cuda, "CachingHostAllocatorInterface.*8allocateEm$")[-1:])
    [runtime] = [each for each in RULES["runtime"] if each["name"] == "PyTorch"]
    assert_named(cuda, [name for name in runtime["one_time"] if "CUDA" in name or "Workspace" in name])
elif sys.argv[1] == "jax":
    [plugin] = SITE.glob("jax_plugins/*/xla_cuda_plugin.so")
    ctypes.CDLL(plugin)
    assert_hooked(plugin, relocated_to(plugin, " _ZN3tsl12BFCAllocator(11AllocateRawEmmRK.*|13DeallocateRawEPv)$"))
else:
    module = Path(importlib.import_module("rmm").mr.PoolMemoryResource.__module__.replace(".", "/"))
    [library] = SITE.glob(f"{module}.*.so")
    names = "pool_memory_resource(_impl(19allocate_from|10free)_block|I.*do_(de)?allocate)"
    assert_hooked(library, relocated_to(library, names))
