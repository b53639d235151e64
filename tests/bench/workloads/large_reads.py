"""Reads nothing into a buffer that is nearly always sampled, from 120 Python frames.

They are those of one function, or with an argument, of 120 functions in 30 files.
"""
import os
import sys
import time

READS = 3000
FRAMES = 120


def sink(frames):
    if frames > 1:
        return sink(frames - 1)
    empty = os.open(os.devnull, os.O_RDONLY)
    started_ns = time.thread_time_ns()
    for _ in range(READS):
        os.read(empty, 2 << 20)
    return (time.thread_time_ns() - started_ns) / READS


def through_layers():
    names = {"handle_layer_0": lambda: sink(1)}
    for layer in range(1, FRAMES):
        steps = "".join(f"    step_{step} = [{step}, {layer}]\n" for step in range(8))
        source = f"def handle_layer_{layer}():\n{steps}    return handle_layer_{layer - 1}()\n"
        path = f"/srv/shop/venv/lib/python3/site-packages/framework/part_{layer // 4}.py"
        exec(compile(source, path, "exec"), names)
    return names[f"handle_layer_{FRAMES - 1}"]()


print("figure ns", through_layers() if sys.argv[1:] else sink(FRAMES))
