# Allocates in every kind of frame, and prints what `traceback` saw each time, one JSON line a call.
# Nothing else calls valloc, so that name picks these blocks out of a report.
import asyncio
import ctypes
import gc
import json
import os
import sys
import threading
import traceback

libc = ctypes.CDLL(None)
valloc = libc.valloc
valloc_with_gil = ctypes.PyDLL(None).valloc


def size(write=os.write, dumps=json.dumps, walk=traceback.walk_stack, caller=sys._getframe):
    write(1, dumps([[f.f_code.co_name, f.f_code.co_filename, line] for f, line in walk(caller(1))]).encode() + b"\n")
    return 1


def plain():
    valloc(size())
    valloc_with_gil(size())
    for _ in range(100):  # long enough for the bytecode to be specialised
        valloc(size())
    try:
        raise ValueError
    except ValueError:
        valloc(size())
    finally:
        valloc(size())
    return [valloc(size()) for _ in range(2)], (lambda: valloc(size()))()


def recurse(depth):
    return recurse(depth - 1) if depth else valloc(size())


def inner_generator():
    try:
        yield valloc(size())
    except KeyError:
        yield valloc(size())


def generator():
    yield from inner_generator()


async def inner_coroutine():
    await asyncio.sleep(0)
    valloc(size())


async def coroutine():
    await asyncio.gather(inner_coroutine(), inner_coroutine())
    await inner_coroutine()


class Methods:
    valloc(size())

    def __init__(self):
        valloc(size())

    @property
    def value(self):
        return valloc(size())

    def __del__(self, valloc=valloc, size=size):
        valloc(size())


def methods():
    for _ in range(40):
        _ = Methods().value


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(first, second):
    valloc(size())
    return 0


def sort():
    libc.qsort(ctypes.create_string_buffer(2), 2, 1, compare)


def half_built():
    # Up to 3.11 the collector runs inside an allocation, such as that of a cell or a generator,
    # which a frame makes before its first line.
    def with_cells(first=0, second=0):
        yield lambda: first + second

    def collecting(phase, info):
        valloc(size())

    limits = gc.get_threshold()
    gc.callbacks.append(collecting)
    gc.set_threshold(1)
    kept = [with_cells() for _ in range(20)]
    gc.set_threshold(*limits)
    gc.callbacks.clear()
    return kept


def named(name, file, before="", line=1):
    source = "\n" * (line - 1) + f"def {name}():\n{before}    valloc(size())\n{name}()"
    exec(compile(source, file, "exec"), {"valloc": valloc, "size": size})


def made_at_run_time():
    for name in ("größe", "函数", "𠀀"):
        named(name, f"/{name}.py")
    named("long", "long.py", "    a = [size, size, size]\n\n" * 30000)
    named("far", "far.py", "    a = 1\n" + "\n" * 1000, line=70000)
    for number in range(100, 300):
        named(f"reused_{number}", f"file_{number}_of_many.py", "\n" * (number % 3))
        gc.collect(0)


def in_threads():
    threads = [threading.Thread(target=plain, daemon=daemon) for daemon in (False, True, False)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def in_a_child():
    if (child := os.fork()) == 0:
        recurse(2)
        made_at_run_time()
        os._exit(0)
    os.waitpid(child, 0)


plain()
recurse(100)
started = generator()
next(started)
started.throw(KeyError)
asyncio.run(coroutine())
methods()
sort()
half_built()
made_at_run_time()
in_a_child()
in_threads()
dies_at_shutdown = Methods()
