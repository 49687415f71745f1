# A dead object's slot in the interpreter's arenas still has its pointer, and owns nothing. A live one does.
# run: dead
# expect: lost at=taken objects>=6
# run: live
import ctypes
import os
import sys

libc = ctypes.CDLL(None)
# The neighbours keep the slot's pool in use, and its size is one that nothing else asks for.
# Another stale word can point into any one of the blocks by chance, so there are several.
slots = [(ctypes.c_void_p * 55)() for _ in range(20)]
for index in range(0, 20, 2):
    libc.posix_memalign(ctypes.byref(slots[index], 400), 16, ctypes.c_size_t(140_000))  # @taken
if sys.argv[1] == "dead":
    del slots[::2]
os._exit(0)
