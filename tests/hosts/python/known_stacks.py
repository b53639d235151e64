"""Allocates blocks of distinct sizes in many kinds of frame, and prints where Python says it was.

The first argument names the scene. ctypes lets go of the GIL for each call of malloc.
"""
import asyncio
import ctypes
import itertools
import json
import os
import sys
import threading

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
sizes = itertools.count(70_001, 2)
expected = {}


def mark():
    size = next(sizes)
    frame, stack = libc.malloc(size) and sys._getframe(), []
    line = frame.f_lineno - 1
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        stack.append([name, code.co_filename, frame.f_lineno if stack else line])
        frame = frame.f_back
    expected[size] = stack


class Shop:
    def __init__(self):
        mark()

    @property
    def stock(self):
        def nested():
            mark()
        return [nested() for _ in range(2)]


def calls():
    for _ in range(30):  # often enough for the interpreter to specialise the calls
        Shop().stock
    sorted([2, 1], key=lambda _: mark() or 0)


def callback():
    """Python calls C, which calls Python."""
    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    libc.qsort((ctypes.c_int * 2)(), 2, 4, compare(lambda a, b: mark() or 0))


def generators():
    def inner():
        mark()
        try:
            yield
        except KeyError:
            mark()
        yield mark()

    def outer():
        yield from inner()

    list(outer())
    thrown = outer()
    next(thrown)
    thrown.throw(KeyError)


def tasks():
    async def step():
        await asyncio.sleep(0)
        mark()

    async def main():
        await asyncio.gather(step(), step())
        await step()

    asyncio.run(main())


def threads():
    workers = [threading.Thread(target=calls) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def passing_code():
    """Each function is freed before the next is made, at the same addresses."""
    for number in range(100):
        scope = {"mark": mark}
        text = "\n" * (number % 7) + f"def made_{number:03}():" + "\n" * (number % 5 + 1)
        exec(compile(text + "  mark()", f"file_{number % 3}", "exec"), scope)
        scope.pop(f"made_{number:03}")()


def odd_text():
    class Text(str):
        pass

    for name, file in [("größe", "café.py"), ("размер", "库.py"), ("𠀀", "\udcff.py"), ("f", "x")]:
        scope = {"mark": mark}
        exec(compile(f"def {name}():" + "\n" * 5000 + " mark()", file, "exec"), scope)
        function = scope[name]
        function()
        function.__code__ = function.__code__.replace(co_filename=Text(file))
        function()


def forked():
    if os.fork():
        os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
    calls()


def recursion(depth=5000):
    sys.setrecursionlimit(10_000)
    return recursion(depth - 1) if depth else mark()


globals()[sys.argv[1]]()
libc.heaptally_dump(b"heap.pb.gz")
print(json.dumps(expected), flush=True)
sys.stdin.read()
