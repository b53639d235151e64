"""Keeps objects from three functions. With an argument, prints what tracemalloc says of them."""
import ctypes
import json
import sys
import tracemalloc


def names():
    return [str(number) * 3 for number in range(20_000)]


def records():
    return [{"id": number, "tags": [number]} for number in range(1000, 6000)]


def buffers():
    return [bytearray(size) for size in range(3000)]


if sys.argv[1:]:
    tracemalloc.start()
kept = names(), records(), buffers()
if sys.argv[1:]:
    lines = tracemalloc.take_snapshot().statistics("lineno")
    print(json.dumps({each.traceback[0].lineno: each.size for each in lines}))
else:
    ctypes.CDLL(None).heaptally_dump(b"heap.pb.gz")
