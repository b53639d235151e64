"""Reads nothing into a buffer that is nearly always sampled, from 120 Python frames."""
import os
import time

READS = 3000


def sink(frames):
    if frames > 1:
        return sink(frames - 1)
    empty = os.open(os.devnull, os.O_RDONLY)
    started_ns = time.perf_counter_ns()
    for _ in range(READS):
        os.read(empty, 2 << 20)
    return (time.perf_counter_ns() - started_ns) / READS


print("figure ns", sink(120))
