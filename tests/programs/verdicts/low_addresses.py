# A distribution's Python lies at a fixed address, so its heap's addresses can fit one digit of an int.
# needs: command=/usr/bin/python3 command=setarch
# run:
import ctypes
import os
import sys

if len(sys.argv) == 1:
    os.execvp("setarch", ["setarch", "-R", "/usr/bin/python3", __file__, "again"])
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
kept = []
for number in range(100):
    # It leaves its upper digit in the slot that the address gets.
    hash((1 << 50) + number)
    kept.append(libc.malloc(100))
