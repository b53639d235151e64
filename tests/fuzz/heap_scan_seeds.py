"""A core dump of a small C++ program."""
from small_cores import write_seed
from support import build_host, profiled

report = write_seed("small_heap", profiled(rate=1), build_host("holders/endings.cc"),
                    "keep", "lose-in-thread", "lose", "cycle", "wait")
assert not report or report["held"]
