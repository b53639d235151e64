"""The work that is measured: loops of allocator calls, and real programs."""
import dataclasses
import functools
import os
import time
from pathlib import Path

import launch
import support


@dataclasses.dataclass(frozen=True, eq=False)
class Row:
    name: str
    title: str
    run: object            # run(column, folder) gives the figures of one new process
    figure: str = "ns"     # the one that is compared
    target: float = None   # the highest ratio to plain jemalloc that is allowed

    def by_cpu_time(self):
        return dataclasses.replace(self, figure="cpu_ns")


def workload(name, title, source, *words, figure="ns", target=None, **arguments):
    def run(column, folder, **changes):
        settings = [f"{key}={value}" for key, value in (arguments | changes).items()]
        return launch.execute([launch.built(source), *words, *settings], column, folder)
    run.iterations = arguments.get("iterations")
    return Row(name, title, run, figure, target)


def slots(name, title, **arguments):
    return workload(name, title, "loops.c", "slots", **arguments)


def locks(name, title, **arguments):
    return workload(name, title, "cxx_loops.cc", "locks", **arguments)


# Each loop lasts 10 to 25 ms on plain jemalloc.
PAIR = workload("pair", "malloc(64) and free", "loops.c", "pair", iterations=2_000_000, target=1.06)
STDIO_AND_SHARED_PTR = locks("locks", "stdio and shared_ptr, one thread", iterations=100_000)
LOOPS = [
    PAIR,
    slots("small", "1,024 slots, 8 to 264 B", iterations=1_500_000, target=1.09),
    slots("4k", "1,024 slots, to 4 KiB", largest=4096, iterations=1_000_000, target=1.08),
    slots("4k-2", "1,024 slots, to 4 KiB, 2 threads", largest=4096, threads=2,
          iterations=2_000_000, target=1.08),
    slots("64k", "1,024 slots, to 64 KiB", largest=65536, iterations=80_000, target=1.05),
    workload("new", "new and sized delete, 8 to 263 B", "cxx_loops.cc", "new",
             iterations=1_500_000, target=1.09),
    workload("realloc", "realloc growth, 16 B to 64 KiB", "loops.c", "grow", largest=65536,
             iterations=120_000),
    workload("hand-off", "a producer whose consumer frees", "loops.c", "hand-off", threads=2,
             iterations=1_310_720),
    slots("64-threads", "64 threads, 8 to 264 B", threads=64, iterations=4_000_000),
    STDIO_AND_SHARED_PTR,
]


def large_buffers(name, title, **arguments):
    return workload(name, title, "large_buffers.c", **arguments)


def large_reads(*arguments):
    argv = [support.PYTHON, "-S", launch.WORKLOADS / "large_reads.py", *arguments]
    return lambda column, folder: launch.execute(argv, column, folder)


WORST = [
    large_buffers("deep", "2 MiB buffers from 120 frames", iterations=20_000),
    large_buffers("fiber", "the same on a fiber, with frames of 4 KiB", fiber=1, frame=4096,
                  iterations=2000),
    Row("deep-python", "os.read of 2 MiB from 120 Python frames", large_reads()),
    Row("layered-python", "the same from 120 different functions", large_reads("layers")),
]


def run_python(column, folder):
    return launch.execute([support.PYTHON, "-S", launch.WORKLOADS / "parse_json.py"],
                          column.setting(PYTHONMALLOC="malloc", PYTHONHASHSEED=0,
                                         HEAPTALLY_PYTHON=0), folder)


@functools.cache
def compiler_command():
    """The compiler proper, without the driver: heaptrack does not follow child processes."""
    source = Path(launch.workspace().name, "compiled.ii")
    support.run("g++", "-E", launch.WORKLOADS / "compiled.cc", "-o", source)
    compiler = support.run("g++", "-print-prog-name=cc1plus").stdout.strip()
    return [compiler, "-quiet", "-fpreprocessed", "-O2", source, "-o", "compiled.s"]


def run_compiler(column, folder):
    return launch.execute(compiler_command(), column, folder)


def run_clang(column, folder):
    """Its driver compiles in the same process."""
    return launch.execute(["clang++", "-std=c++17", "-O2", "-S", launch.WORKLOADS / "compiled.cc"],
                          column, folder)


def run_sqlite(column, folder):
    script = launch.WORKLOADS / "orders.sql"
    return launch.execute(["sqlite3", "-bail", "-init", os.devnull, ":memory:",
                           f'.read "{script}"'], column, folder)


def load_redis(server, folder):
    """The server and the client get a processor each."""
    cpus = sorted(os.sched_getaffinity(os.getpid()))  # the calling thread may have only one
    os.sched_setaffinity(server.pid, cpus[:1])
    while "ready to accept" not in (folder / "stdout").read_text().lower():
        if server.poll() is not None:
            raise launch.BenchError("redis-server did not start\n" + "".join(
                (folder / name).read_text() for name in ("stdout", "stderr")))
        time.sleep(0.002)
    support.run("taskset", "-c", cpus[-1], "redis-benchmark", "-s", "socket", "-q", "-n", 30_000,
                "-P", 16, "-c", 8, "-r", 100_000, "-d", 100, "-t", "set,get,lpush,lpop,hset,zadd",
                cwd=folder, timeout=launch.TIME_LIMIT)
    support.run("redis-cli", "-s", "socket", "shutdown", "nosave", cwd=folder)


def run_redis(column, folder):
    if "LD_PRELOAD" not in column.variables:
        column = column.setting(LD_PRELOAD="libc.so.6")  # Debian's redis links jemalloc
    return launch.execute(["redis-server", "--port", 0, "--unixsocket", "socket", "--save", ""],
                          column, folder, drive=load_redis)


PYTHON = Row("python", "Python parsing JSON", run_python, "wall_ns", 1.015)
COMPILER = Row("g++", "g++ -O2", run_compiler, "wall_ns", 1.01)
PROGRAMS = [
    PYTHON,
    Row("redis", "redis, the server's CPU time", run_redis, "cpu_ns", 1.01),
    COMPILER,
    Row("clang++", "clang++ -O2", run_clang, "wall_ns", 1.02),
    Row("sqlite3", "sqlite3", run_sqlite, "wall_ns", 1.01),
]
