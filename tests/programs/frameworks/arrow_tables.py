# Arrow's buffers lie in one large mapping of its own mimalloc or jemalloc.
# needs: module=pyarrow
# expect: pools name~Arrow in_use>=0
# run: clean
# text: release_unused
# run: figures
# run: ARROW_DEFAULT_MEMORY_POOL=jemalloc figures
# run: ARROW_DEFAULT_MEMORY_POOL=mimalloc kept
# expect: growing pool~Arrow at=sum bytes>=110MiB bytes<=120MiB
# expect: maybe growing
# expect: pool pool~Arrow memory=mapped bytes<=920MiB
# findings: 1
# text: held by: __main__.kept \(list
# run: read
# expect: growing pool~Arrow bytes>=50MiB
# expect: maybe growing
# findings: 1
# text: allocated from:\n.*<module> .*arrow_tables.py
# run: ARROW_DEFAULT_MEMORY_POOL=mimalloc lost
# expect: lost pool~Arrow at=lose bytes=5MiB objects=5
import ctypes
import sys

import pyarrow
import pyarrow.compute
import pyarrow.csv
from _figures import assert_figures


class Status(ctypes.Structure):
    """It is so large that it is returned in memory, as Arrow's is, in each processor's own way."""

    _fields_ = [("room", ctypes.c_size_t * 3)]


def lose():
    library = ctypes.CDLL(pyarrow.lib.__file__)
    library._ZN5arrow19default_memory_poolEv.restype = ctypes.c_void_p
    pool = library._ZN5arrow19default_memory_poolEv()
    word = ctypes.c_size_t
    function = word.from_address(word.from_address(pool).value + 16).value
    allocate, block = ctypes.CFUNCTYPE(Status, *[word] * 4)(function), word()
    allocate(pool, 1 << 20, 64, ctypes.addressof(block))  # @lose
    block.value = 0


def csv_text():
    """In Arrow's own memory: a thread of Arrow's that drops Python's bytes at exit aborts the process."""
    stream = pyarrow.BufferOutputStream()
    stream.write(b"n\n" + b"1\n" * 40_000)
    return stream.getvalue()


mode, kept = sys.argv[1], []
text = csv_text() if mode == "read" else None
numbers = pyarrow.repeat(1, 1 << 16)
for _ in range(5 if mode == "lost" else 0):
    lose()
for step in range(240):
    total = pyarrow.compute.add(numbers, step)  # @sum
    words = pyarrow.array(str(number) for number in range(10 * (step % 40)))
    if mode == "read":  # Arrow's own threads fill these.
        kept.append(pyarrow.csv.read_csv(pyarrow.BufferReader(text)))
    if mode == "kept" or (mode == "figures" and step % 9 == 0):
        kept += [total] if mode == "kept" else [words, pyarrow.allocate_buffer(0)]
if mode == "figures":
    assert_figures("Arrow", in_use=pyarrow.total_allocated_bytes())
print(len(kept), total[0])
