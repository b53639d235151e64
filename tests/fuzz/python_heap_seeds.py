"""A core dump of a Python with an object of each kind, and copies with some words changed."""
import random
import struct
from pathlib import Path

from pythons import PYTHON
from small_cores import write_seed
from support import profiled

SCRIPT = """
import _collections, _functools, _thread, _weakref, sys
class Thing:
    __slots__ = "slot", "__dict__", "__weakref__"
def make(cell):
    def generate(default=[]):
        yield cell
    return generate
def fail(local):
    raise ValueError
KEPT = [Thing() for _ in range(200)]
for thing in KEPT:
    thing.slot, thing.closure = {"key": {"\\u20ac" * 9}}, make(_collections.deque([b"." * 99]))
    thing.generator, thing.weak = thing.closure(), _weakref.ref(thing)
CACHED, LOCAL = _functools._lru_cache_wrapper(make, 9, False, None), _thread._local()
LOCAL.result = CACHED(1), [[0] * 999]
try:
    fail([0] * 999)
except ValueError as error:
    ERROR = error
cycle = [[0] * 999]
cycle.append(cycle)
del cycle
print(flush=True)
(lambda local: sys.stdin.read())([0] * 999)
"""

report = write_seed("python", profiled(rate="1K"), Path(PYTHON).resolve(), "-S", "-c", SCRIPT)
assert not report or any(holder["root"] == "__main__.KEPT" for row in report["rows"]
                         for holder in row["holders"])

core, chance = Path("python").read_bytes(), random.Random(1)
for copy in range(4):
    damaged = bytearray(core)
    for _ in range(100 << 2 * copy):
        to, source = (chance.randrange(len(core) // 32, len(core) // 8) * 8 for _ in range(2))
        struct.pack_into("8s", damaged, to, core[source:source + 8])
    Path(f"damaged_{copy}").write_bytes(damaged)
