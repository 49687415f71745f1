# A cycle that awaits the collector is no leak. One that a variable or a forgotten reference holds is.
# run: dropped
# pythons: all
# text: (?s)\b\d+\.\d MiB of host memory waited in reference cycles.*gc\.collect\(\) would free it
# run: collected_at_last
# run: kept
# expect: growing at=canvas bytes>=10MiB
# expect: maybe growing
# text: held by: __main__\.FIGURES \(list, 60 items\) → Figure\.canvas \(bytearray\)
# run: unreleased
# pythons: all
# expect: growing at=canvas bytes>=10MiB
# expect: maybe growing
# text: held by: no Python variable
# run: kept_until_exit
# expect: growing at=canvas bytes>=10MiB
# expect: maybe growing
# text: held by: __main__\.FIGURES
# run: kept_until_exit by_a_library
# expect: growing at=canvas bytes>=10MiB
# expect: maybe growing
# text: held by: string\.figures \(list
# run: GPULEAK_HOLDERS=0 kept_until_exit
# expect: growing at=canvas bytes>=10MiB
# expect: maybe growing
# text: (?s)\A(?!.*held by: (?!a Python object))
import atexit
import ctypes
import gc
import string
import sys

FIGURES = []


class Figure:
    def __init__(self):
        self.artists = [{"figure": self} for _ in range(200)]
        self.redraw = lambda: self
        self.canvas = bytearray(200_000)  # @canvas


def registry():
    return getattr(string, "figures", FIGURES)


gc.disable()
if "by_a_library" in sys.argv:
    string.figures = []
if sys.argv[1] == "kept_until_exit":
    atexit.register(registry().clear)
for _ in range(60):
    figure = Figure()
    sum(range(200_000))
    if sys.argv[1].startswith("kept"):
        registry().append(figure)
    if sys.argv[1] == "unreleased":
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(figure))
if sys.argv[1] == "collected_at_last":
    gc.collect()
