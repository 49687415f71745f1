"""Lets CuPy's real pools run without a card: the few CUDA calls that they make go to malloc."""

import ctypes

from cupy_backends.cuda.api import runtime

word = ctypes.c_size_t
libc, python = ctypes.CDLL(None), ctypes.pythonapi
libc.malloc.restype, libc.malloc.argtypes, libc.free.argtypes = word, [word], [word]
python.PyCapsule_SetPointer.argtypes = [ctypes.py_object, ctypes.c_void_p]

STAND_INS = {
    "getDevice": lambda _: 0,
    "getDeviceCount": lambda _: 1,
    "malloc": libc.malloc,
    "hostAlloc": libc.malloc,
}
# Cython's modules import one another's C functions through these capsules.
functions = {name: ctypes.PYFUNCTYPE(word, word)(function) for name, function in STAND_INS.items()}
for name, function in functions.items():
    python.PyCapsule_SetPointer(runtime.__pyx_capi__[name], function)
frees = ctypes.PYFUNCTYPE(ctypes.py_object, word)(libc.free)
python.Py_IncRef(ctypes.py_object((functions, frees)))
for name in ("free", "freeHost"):
    python.PyCapsule_SetPointer(runtime.__pyx_capi__[name], frees)
