"""The section on `heaptally why`, at two sizes of each kind of service."""
import contextlib
import functools
import json

import columns as known
import launch
import rounds
import rows as work
import scanning
import support
import tables

TARGET_NS = 5e9  # for up to 1 GiB


@contextlib.contextmanager
def python_heap(env, objects):
    with support.started(support.PYTHON, launch.WORKLOADS / "many_objects.py", objects,
                         env=env) as program:
        program.stdout.readline()
        yield program.pid


def redis(keys):
    return f"redis with {keys:,} keys", functools.partial(scanning.full_redis, keys=keys)


def python(objects):
    return f"{objects:,} Python objects", functools.partial(python_heap, objects=objects)


ROWS = {"keys": redis(600_000), "keys-10x": redis(6_000_000),
        "python": python(1_000_000), "python-10x": python(10_000_000)}


def ask(pid, column, folder):
    figures = launch.execute(["why", pid, "--json"], column, folder)
    if not any(finding["holder"] for finding in
               json.loads((folder / "stdout").read_text())["findings"]):
        raise launch.BenchError("the answer names no holder")
    return figures


def why(plan, targets):
    """`heaptally why` on a running service, with its scan"""
    ours = known.Column("why", {}, wrapper=(support.COMMAND,))
    for name in filter(plan.wants, ROWS):
        title, start = ROWS[name]
        with start(plan.build.environment()) as pid:
            row = work.Row(name, title, functools.partial(ask, pid), "wall_ns")
            results = rounds.by_row([row], [ours], plan.rounds(3))
        targets.at_most(title, plan.build, results.series(row, ours.name), TARGET_NS,
                        tables.milliseconds)
