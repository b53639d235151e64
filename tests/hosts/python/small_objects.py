"""usage: small_objects.py SCENE [trace]. Keeps small objects that come about in several ways.

It dumps heap.pb.gz, or with `trace` prints what tracemalloc says that each line keeps.
"""
import ctypes
import json
import sys
import tracemalloc

api = ctypes.pythonapi
api.PyMem_Malloc.restype = api.PyMem_Calloc.restype = api.PyMem_Realloc.restype = ctypes.c_void_p
api.PyMem_Realloc.argtypes = ctypes.c_void_p, ctypes.c_size_t
COUNT = 50_000


class Point:
    __slots__ = "x", "y", "z"


def strings(number):
    return str(number).rjust(number % 400 + 20)


def instances(number):
    return Point()


def zeroed(number):
    return bytes(300)


def grown(number):
    text = bytearray(10)
    for _ in range(4):
        text += b"x" * (number % 200)
    return text


def shrunk(number):
    text = bytearray(2000)
    del text[200:]
    return text


def keep():
    kept = [None] * COUNT
    for make in strings, instances, zeroed, grown, shrunk:
        for number in range(COUNT):
            kept[number] = make(number)
        yield kept[:]


def resize():
    """Asks for 100 and then 300 bytes, and for 1,000 and then 200, so many times each."""
    for _ in range(COUNT):
        for first, then in (100, 300), (1000, 200):
            block = api.PyMem_Malloc(first)
            ctypes.memset(block, 7, 100)
            block = api.PyMem_Realloc(block, then)
            assert ctypes.string_at(block, 100) == b"\7" * 100
    yield


if sys.argv[2:]:
    tracemalloc.start()
everything = list(globals()[sys.argv[1]]())
assert all(not any(item) for items in everything[2:3] for item in items)
if sys.argv[2:]:
    lines = tracemalloc.take_snapshot().statistics("lineno")
    print(json.dumps({each.traceback[0].lineno: each.size for each in lines}))
if hasattr(ctypes.CDLL(None), "heaptally_dump"):
    ctypes.CDLL(None).heaptally_dump(b"heap.pb.gz")
