# A multiprocessing pool ends its busy workers with SIGTERM.
# run: leak
# expect: lost at=block objects>=15 process.ended=signal
# run: clean
# expect: processes ended=signal count=1
import ctypes
import multiprocessing
import os
import signal
import sys

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
reader, writer = os.pipe()


def work() -> None:
    for _ in range(20):
        block = ctypes.c_void_p(libc.malloc(5000))  # @block
        if sys.argv[1] == "clean":
            libc.free(block)
        block.value = None
    os.write(writer, b".")
    signal.pause()


with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.apply_async(work)
    os.read(reader, 1)
print(signal.getsignal(signal.SIGTERM))
