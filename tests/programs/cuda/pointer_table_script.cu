// A script holds its table to the end. Python's finalization drops that pointer, which loses nothing.
// needs: double command=python3
// run: held
// expect: reachable memory=device bytes=4194336 objects=5
// run: overwritten
// expect: lost memory=device bytes=4MiB objects=4
#include "case.h"

const char script[] = R"(
import ctypes, sys
cuda, Pointer = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p
def allocate(size):
    block = Pointer()
    assert cuda.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(size)) == 0
    return block
def fill():
    for slot in range(4):
        buffer = allocate(1 << 20)
        assert cuda.cuMemcpyHtoD_v2(Pointer(table.value + 8 * slot), ctypes.byref(buffer), ctypes.c_size_t(8)) == 0
        buffer.value = 0
context = Pointer()
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == cuda.cuCtxSetCurrent(context) == 0
table = allocate(32)
for _ in range(1 + (sys.argv[1] == "overwritten")):
    fill()
)";

int main(int, char **argv) { return execlp("python3", "python3", "-c", script, argv[1], nullptr); }
