"""Ends while daemon threads allocate without the GIL, and allocates as it is torn down."""
import ctypes
import sys
import threading
import zlib


class Last:
    def __del__(self, malloc=ctypes.CDLL(None).malloc):
        malloc(70_001)


def compress(started):
    while True:
        zlib.compress(bytes(1000))
        started.set()


sys.last_value = Last()  # cleared when the interpreter has begun to finalise
for _ in range(3):
    started = threading.Event()
    threading.Thread(target=compress, args=[started], daemon=True).start()
    started.wait()
