"""Recordings of Debian's own servers, which have no frame pointers, have whole stacks."""
import collections
import concurrent.futures
import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

import servers
from pprof_file import Profile
from recording import MS, cpu_time_ns, need_perf_events, recording, whole_share
from support import PYTHON, TIME_LIMIT, flats, heaptally, profiled, run, started, wait_for

FREQUENCY = 999
ENOUGH_NS = int(os.environ.get("TEST_RECORD_MS", "400")) * MS


def check_stacks(name, pid, load, function):
    """Calls `load` until it has returned enough CPU time in all."""
    need_perf_events()
    # A thread's first sample under an untouched buffer is cut, so a share needs some hundreds.
    # Other users get none for time in the kernel, which is most of a server's.
    enough_ns = ENOUGH_NS * (1 if os.geteuid() == 0 else 5)
    with recording(pid, "cpu", "--all", "--frequency", FREQUENCY, path="cpu.pb.gz"):
        with recording(pid, "wall", "--all", path="wall.pb.gz"):
            used = 0
            while used < enough_ns:
                used += load()
    for kind in ("cpu", "wall"):
        profile = Profile(f"{kind}.pb.gz")
        print(f"{name}, {kind}: {whole_share(profile):.2%} of {profile.total('samples')} whole")
        assert whole_share(profile) >= 0.95
        assert profile.total(kind, under=function) > 0


def timed(pid, work):
    def load():
        before = cpu_time_ns(pid)
        work()
        return cpu_time_ns(pid) - before
    return load


@contextlib.contextmanager
def redis():
    with servers.redis(env=profiled()) as it:
        yield it.pid, timed(it.pid, lambda: run(
            "redis-benchmark", "-p", it.port, "-q", "-n", 10000, "-P", 16, "-r", 100000,
            "-t", "set,get,lpush,hset,zadd"))


def test_redis():
    with redis() as (pid, load):
        check_stacks("redis", pid, load, "processCommand")
    heaptally("convert", "cpu.pb.gz", "--to", "svg", "-o", "graph.svg")
    width, height = map(int, re.search(r'width="(\d+)pt" height="(\d+)pt"',
                                       Path("graph.svg").read_text()).groups())
    assert width < 2400 > height  # points, with no text under 9


def functions_by_perf(path):
    """How many of perf's samples have each function on their stack, and how many there are."""
    text = run("perf", "script", "-i", path, "-F", "ip,sym", "--no-inline", "--max-stack", 1024)
    stacks = [{line.split()[-1] for line in block.splitlines() if line.strip()}
              for block in text.stdout.split("\n\n") if block.strip()]
    return collections.Counter(name for stack in stacks for name in stack), len(stacks)


def test_perf_agrees_on_redis():
    need_perf_events()
    with redis() as (pid, load):
        with started("perf", "record", "-q", "-N", "-e", "task-clock", "-F", 887, "--call-graph",
                     "dwarf", "--user-callchains", "-o", "perf.data", "-p", pid) as perf:
            wait_for(lambda: Path("perf.data").exists() and Path("perf.data").stat().st_size)
            with recording(pid, "cpu", "--frequency", FREQUENCY):
                used = 0
                while used < 2 * ENOUGH_NS:
                    used += load()
            perf.send_signal(signal.SIGINT)
            perf.wait(TIME_LIMIT)
    theirs, their_count = functions_by_perf("perf.data")
    ours = Profile("time.pb.gz")
    our_count = ours.total("samples")
    for name in ("processCommand", "zaddGenericCommand", "setCommand", "hsetCommand", "dictFind",
                 "processMultibulkBuffer", "readQueryFromClient", "writeToClient"):
        share = ours.total("samples", under=name) / our_count
        their_share = theirs[name] / their_count
        print(f"{name}: {share:.1%} of {our_count}; perf: {their_share:.1%} of {their_count}")
        mean = (share + their_share) / 2
        error = (mean * (1 - mean) * (1 / our_count + 1 / their_count)) ** 0.5
        assert abs(share - their_share) <= 5 * error, name
    assert theirs["processCommand"] > their_count / 10


def test_nginx(public_folder):
    (public_folder / "page").write_text(" ".join(map(str, range(3000))))

    def fetch():
        with master.client() as link:
            for _ in range(100):
                link.request("GET", "/page", headers={"Accept-Encoding": "gzip"})
                assert link.getresponse().read()

    with servers.nginx(public_folder, "gzip on; gzip_types text/plain;", env=profiled()) as master:
        children = Path(f"/proc/{master.pid}/task/{master.pid}/children")
        worker = int(wait_for(children.read_text, "the worker"))
        check_stacks("nginx", master.pid, timed(worker, fetch), "ngx_process_events_and_timers")


def test_postgresql(public_folder):
    def load():  # by backends that start and end during the recording
        run(*server.client("pgbench", "-n", "-c", 2, "-t", 200))
        return 100 * MS

    with servers.postgresql(public_folder) as server:
        run(*server.client("pgbench", "-i", "-I", "dtGp"))
        check_stacks("PostgreSQL", server.pid, load, "PostgresMain")


def test_memcached():
    def store_and_get(first):
        with it.client() as link:
            replies = link.makefile("rb")
            for batch in range(first, first + 100):
                link.sendall(b"".join(b"set k%d.%d 0 0 4\r\nabcd\r\nget k%d.%d\r\n" % (
                    batch, key, batch, key) for key in range(20)))
                assert [replies.readline() for _ in range(80)][-1] == b"END\r\n"

    with servers.memcached(env=profiled()) as it, concurrent.futures.ThreadPoolExecutor() as pool:
        check_stacks("memcached", it.pid,
                     timed(it.pid, lambda: list(pool.map(store_and_get, (0, 100, 200)))),
                     "event_base_loop")


PYTHON_WORK = """
import decimal, importlib, json, re, sys, threading, time
threading.Thread(target=time.sleep, args=[1e6], daemon=True).start()
print(flush=True)
for line in sys.stdin:
    for name in "argparse", "email.mime.text", "http.server", "unittest", "asyncio":
        importlib.reload(importlib.import_module(name))
    records = json.loads(json.dumps([{"id": n, "tags": [str(n)] * 3} for n in range(5000)]))
    sorted(records, key=lambda record: re.sub("1", "2", record["tags"][0]))
    sum(decimal.Decimal(n).sqrt() for n in range(2000))
    print(flush=True)
"""


def test_python():
    def work():
        print(file=python.stdin, flush=True)
        assert python.stdout.readline()

    with started(PYTHON, "-c", PYTHON_WORK, env=profiled()) as python:
        python.stdout.readline()
        check_stacks("Python", python.pid, timed(python.pid, work), "_PyEval_EvalFrameDefault")


@pytest.mark.parametrize("kind", ["cpu", "wall"])
def test_generated_code_is_named_after_its_process_has_ended(kind):
    need_perf_events()
    script = """function crunch(n) { let sum = 0; while (n--) sum += n % 7; return sum; }
                while (process.cpuUsage().user < 400000) crunch(1e6);
                console.log(process.pid);"""
    done = heaptally("record", "--kind", kind, "-o", "node.pb.gz", "--",
                     "node", "--perf-basic-prof", "-e", script)
    Path(f"/tmp/perf-{int(done.stdout)}.map").unlink()
    assert any("crunch" in name for name in flats("--raw", "node.pb.gz"))
