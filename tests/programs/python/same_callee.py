# Two calls in a row differ only in an outer frame's line, and are told apart.
# pythons: all
# expect: lost at=first objects>=198 objects<=200
# expect: lost at=second objects>=198 objects<=200
# run:
import ctypes

malloc = ctypes.CDLL(None).malloc
malloc.restype = None


def inner():
    malloc(64)


def outer():
    inner()


for _ in range(200):
    outer()  # @first
    outer()  # @second
