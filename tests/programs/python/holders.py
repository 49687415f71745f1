# Each run keeps 200 buffers in another way. The report names the variable, in one finding.
# json: no
# result: leaks
# findings: 1
# run: module_variable
# text: (?m)held by: __main__\.KEPT \(list, 200 items\) → bytearray$
# run: PYTHONUNBUFFERED=1 in_the_background
# pythons: all
# text: (?m)held by: __main__\.KEPT \(list, 200 items\) → bytearray$
# run: class_attribute
# text: (?m)held by: __main__\.Registry\.instances \(list, 200 items\) → bytearray$
# run: instance_attribute
# pythons: all
# text: (?m)held by: __main__\.SERVER\.answers \(dict, 200 items\) → bytearray$
# run: slot
# pythons: all
# text: (?m)held by: __main__\.SLOTTED\.history \(deque, 200 items\) → bytearray$
# run: closure
# pythons: all
# text: (?m)held by: __main__\.handler \(function\) → seen in its closure \(list, 200 items\) → bytearray$
# run: frame
# text: (?m)held by: batches in frame\(\) \(list, \d+ items\) → bytearray$
# run: thread_frame
# pythons: all
# text: (?m)held by: batches in frame\(\) \(list, \d+ items\) → bytearray$
# run: thread_local
# pythons: all
# text: (?m)held by: __main__\.STATE\.buffers \(list, 200 items\) → bytearray$
# run: context_variable
# text: (?m)held by: (__main__\.TRAIL \(ContextVar\)|a thread's state → Context → .*) → list \(200 items\) → bytearray$
# run: cache
# text: (?m)held by: __main__\.cached \(_lru_cache_wrapper\) → dict \(200 items\) → bytearray$
# run: logging_handler
# text: (?m)held by: (logging\.root\.handlers .* → BufferingHandler\.buffer|hdlr\.buffer in callHandlers\(\)) \(list, \d+ items\) → LogRecord\.args
# run: exception
# pythons: all
# text: (?m)held by: __main__\.ERRORS \(list, 200 items\) → ValueError → .* → payload in fail\(\)
# run: task
# pythons: all
# text: (?m)held by: __main__\.TASKS \(set, \d+ items\) → Task → .*request in wait_for_ever\(\)
# run: unreleased
# text: (?m)held by: no Python variable .*Py_DECREF.* → list \(1 item\) → bytearray$
# run: TOKEN=hunter2 secret_attributes
# text: (?m)held by: __main__\.STORE \(Server\) → list \(200 items\) → bytearray$
# run: address
# text: (?m)held by: __main__\.ADDRESSES \(list, 200 items\) → int$
# run: past_a_registry
# text: (?m)held by: __main__\.HANDLES \(list, 200 items\) → c_void_p$
# run: chain
# text: (?m)held by: __main__\.NEWEST\.previous \(Node\)
import asyncio
import collections
import contextvars
import ctypes
import functools
import logging
import logging.handlers
import os
import signal
import sys
import threading

STEPS = 200


def work():
    sum(range(30_000))


def make(size=50_000):
    work()
    return bytearray(size)


def repeat(step):
    for number in range(STEPS):
        step(number)


def module_variable():
    global KEPT
    KEPT = []
    repeat(lambda _: KEPT.append(make()))


def in_the_background():
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        os.execv(sys.executable, [sys.executable, *sys.argv])
    module_variable()


class Registry:
    instances = []  # noqa: RUF012


def class_attribute():
    repeat(lambda _: Registry.instances.append(make()))


class Server:
    def __init__(self):
        self.port = 80
        self.answers = {}


class Slotted:
    __slots__ = ("history", "port")


def instance_attribute():
    global SERVER
    SERVER = Server()
    repeat(lambda number: SERVER.answers.update({f"secret-{number}": make()}))


def slot():
    global SLOTTED
    SLOTTED = Slotted()
    SLOTTED.history = collections.deque()
    repeat(lambda _: SLOTTED.history.append(make()))


def closure():
    global handler
    seen = []

    def handler(_):
        seen.append(make())

    repeat(handler)


def frame():
    batches = []
    for _ in range(STEPS):
        batches.append(make())


def thread_frame():
    thread = threading.Thread(target=frame)
    thread.start()
    thread.join()


def thread_local():
    global STATE
    STATE = threading.local()
    STATE.buffers = []
    repeat(lambda _: STATE.buffers.append(make()))


def context_variable():
    global TRAIL
    TRAIL = contextvars.ContextVar("trail")
    TRAIL.set([])
    repeat(lambda _: TRAIL.get().append(make()))


@functools.cache
def cached(_):
    return make()


def cache():
    repeat(cached)


def logging_handler():
    logging.getLogger().addHandler(logging.handlers.BufferingHandler(10**6))
    # What a library's variable holds has a higher limit.
    repeat(lambda _: logging.warning("got %s", make(150_000)))


def fail(_):
    payload = make()
    raise ValueError(len(payload))


def exception():
    global ERRORS
    ERRORS = []
    for number in range(STEPS):
        try:
            fail(number)
        except ValueError as error:
            ERRORS.append(error)


TASKS = set()


async def wait_for_ever():
    request = make()
    await asyncio.Event().wait()
    return request


async def serve():
    for _ in range(STEPS):
        TASKS.add(asyncio.create_task(wait_for_ever()))
        await asyncio.sleep(0)


def task():
    asyncio.new_event_loop().run_until_complete(serve())


def unreleased():
    repeat(lambda _: ctypes.pythonapi.Py_IncRef(ctypes.py_object([make()])))


def secret_attributes():
    global STORE
    STORE = Server()
    setattr(STORE, os.environ.get("TOKEN", "x"), [])
    repeat(lambda _: getattr(STORE, os.environ.get("TOKEN", "x")).append(make()))


def address():
    global ADDRESSES
    ADDRESSES = []
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    repeat(lambda _: (work(), ADDRESSES.append(libc.malloc(50_000))))


def past_a_registry():
    """A client lists every buffer, and is nearer to each than its handle is."""
    global CLIENT, HANDLES
    libc = ctypes.CDLL(None)
    libc.calloc.restype = ctypes.c_void_p
    CLIENT, HANDLES = ctypes.c_void_p(libc.calloc(STEPS, 8)), []
    for number in range(STEPS):
        work()
        block = libc.calloc(50_000, 1)
        ctypes.c_void_p.from_address(CLIENT.value + 8 * number).value = block
        for _ in range(4):
            inner, block = block, libc.calloc(1, 8)
            ctypes.c_void_p.from_address(block).value = inner
        HANDLES.append(ctypes.c_void_p(block))


class Node:
    def __init__(self, previous):
        self.previous, self.payload = previous, make()


def chain():
    global NEWEST
    NEWEST = None
    for _ in range(STEPS):
        NEWEST = Node(NEWEST)


globals()[sys.argv[1]]()
