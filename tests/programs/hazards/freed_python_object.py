# A dead object's slot in the interpreter's arenas still has its pointer, and owns nothing. A live one does.
# run: dead
# expect: lost at=taken bytes=4321000 objects=1
# run: live
import ctypes
import os
import sys

libc = ctypes.CDLL(None)
# The neighbours keep the slot's pool in use, and its size is one that nothing else asks for.
# The block is large, so that no earlier one had its address.
slots = [(ctypes.c_void_p * 55)() for _ in range(9)]
libc.posix_memalign(ctypes.byref(slots[4], 400), ctypes.c_size_t(16), ctypes.c_size_t(4321000))  # @taken
if sys.argv[1] == "dead":
    del slots[4]
os._exit(0)
