# Objects that CPython's own allocator serves show their line, with no setting.
# run: records
# pythons: all
# expect: growing at=record estimated=true bytes>=4MiB bytes<=16MiB
# expect: maybe growing
# findings: 1
# text: held by: __main__\.AUDIT \(list, 40,000 items\)
# text: about .* \(estimated from a sample\)
# run: bounded
# run: integers
# pythons: all
# expect: growing at=integer estimated=true bytes>=2MiB bytes<=5MiB
# expect: maybe growing
# findings: 1
# text: held by: no Python variable
# run: released
# pythons: all
# run: many_lines
# expect: growing
# findings: 1
# text: held by: __main__\.AUDIT
# text: from \d+ lines:
# run: in_a_function
# expect: growing bytes>=4MiB
# text: held by: listeners in serve\(\)
# run: traced
# pythons: all
# expect: maybe lost in=tracemalloc
import collections
import ctypes
import sys
import tracemalloc

mode = sys.argv[1]
AUDIT = collections.deque(maxlen=100) if mode == "bounded" else []
ctypes.pythonapi.PyLong_FromSsize_t.restype = ctypes.c_void_p
ctypes.pythonapi.Py_DecRef.argtypes = [ctypes.c_void_p]


def work():
    return sum(len(str(number)) for number in range(20))


def serve():
    listeners, recent = [], []
    for request in range(100_000):
        listeners.append([f"listener number {request}", request + 0.5])
        if request % 1000 == 0:
            recent.append(str(request))
            sum(range(100_000))
    return recent


if mode == "in_a_function":
    AUDIT = serve()
if mode in ("records", "bounded"):
    for request in range(40_000):
        AUDIT.append([f"request {request} of the day", b"x" * (100 + request % 2)])  # @record
        work()
if mode in ("integers", "released"):
    for box in range(100_000):
        width = ctypes.pythonapi.PyLong_FromSsize_t(100_000 + box)  # @integer
        if mode == "released":
            ctypes.pythonapi.Py_DecRef(width)
        work()
if mode == "many_lines":
    for test in range(400):
        exec(compile("AUDIT.extend(str(n) * 20 for n in range(100, 200))", f"test_{test}.py", "exec"))
        for _ in range(200):
            work()
if mode == "traced":
    # It wraps the same allocators, and puts them back.
    tracemalloc.start()
    texts = [str(number) * 3 for number in range(5000)]
    assert tracemalloc.get_traced_memory()[0] > 250_000
    tracemalloc.stop()
    del texts
    for _ in range(20_000):
        work()
    assert sys.getallocatedblocks() > 1000
