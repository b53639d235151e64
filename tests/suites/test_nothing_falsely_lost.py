"""`heaptally holders` calls nothing lost that is not, in servers at work and while pointers move.
Every allocation is recorded, so one wrong object fails a test."""
import contextlib
import subprocess

import pytest

import servers
from scans import VALGRIND, scan, valgrind_losses, waiting
from servers import children_of
from suites import long, quick_and_long
from support import PYTHON, heaptally_json, profiled, run, started, wait_for


def scanned(pid, least_objects):
    report = heaptally_json("holders", pid)
    assert report["objects"] >= least_objects and report["held"] > 0.9 * report["total"]
    return report


def lost_in(report):
    return {(row["name"], *row["callers"]): row["lost"] for row in report["rows"] if row["lost"]}


@long
@pytest.mark.parametrize("rate", [1, "2K"])
def test_a_hundred_scans_of_moving_pointers(rate):
    with waiting("moving.cc", rate=rate) as host:
        for _ in range(100):
            rows = scan(host.pid)
            assert len(rows) == 6
            assert {site for site, row in rows.items() if row["lost"]} == {"site_lost"}


@pytest.mark.parametrize("scans", [1, pytest.param(10, marks=long)])
def test_redis_under_load_holds_its_keys_by_server(scans):
    load = ["-q", "-l", "-n", 2000, "-c", 4, "-P", 8, "-r", 5000,
            "-t", "set,get,lpush,lpop,hset,sadd,spop,zadd,zpopmin"]
    with servers.redis(env=profiled(rate=1)) as server:
        server.client("debug", "populate", 20000, "kept", 100)
        with started("redis-benchmark", "-p", server.port, *load, stdout=subprocess.DEVNULL):
            wait_for(lambda: server.client("exists", "myhash") == "1")
            for _ in range(scans):
                assert lost_in(scanned(server.pid, 60000)) == {}
                keys = heaptally_json("holders", server.pid, "--focus", "^debugCommand$")
                by_server = sum(holder["bytes"] for row in keys["rows"] for holder in row["holders"]
                                if holder["root"].partition(".")[0] == "server")
                assert by_server > 0.9 * keys["total"]


def test_nginx_with_open_connections(public_folder):
    with (servers.nginx(public_folder, "open_file_cache max=100;", env=profiled(rate=1)) as master,
          contextlib.ExitStack() as links):
        for _ in range(20):
            link = links.enter_context(master.client())
            link.request("GET", "/nginx.conf")
            assert link.getresponse().read() == (public_folder / "nginx.conf").read_bytes()
        for pid in master.pid, *children_of(master.pid):
            assert lost_in(scanned(pid, 20)) == {}


def test_memcached_with_items():
    with servers.memcached(env=profiled(rate=1)) as server, server.client() as link:
        replies = link.makefile("rb")
        for number in range(300):
            link.sendall(b"set k%d 0 0 %d\r\n%b\r\n" % (number, number * 9, b"v" * number * 9))
            assert replies.readline() == b"STORED\r\n"
        assert lost_in(scanned(server.pid, 100)) == {}


@long
def test_postgresql_loses_only_what_valgrind_says_it_does(public_folder, public_library):
    with servers.postgresql(public_folder, [*VALGRIND, "--run-libc-freeres=no"]):
        pass
    really_lose = {frame.findtext("fn") for loss in valgrind_losses(public_folder)
                   for frame in loss.find("stack")[:3]}
    env = profiled(rate=1) | {"LD_PRELOAD": str(public_library)}
    with servers.postgresql(public_folder, env=env) as server:
        run(*server.client("pgbench", "-i", "-I", "dtGp"))
        with started(*server.client("pgbench", "-n", "-c", 2, "-R", 200, "-T", 600)):
            def backends():
                return run(*server.client(
                    "psql", "-XAtc", "select pid from pg_stat_activity where query like "
                    "'%pgbench_%' and application_name = 'pgbench'")).stdout.split()
            wait_for(lambda: len(backends()) == 2, "the load")
            for pid in server.pid, *backends():
                assert {stack[0] for stack in lost_in(scanned(pid, 100))} <= really_lose


INTERPRETERS = {
    "python": ([PYTHON, "-c", """
import asyncio, decimal, json, sqlite3, ssl, sys, threading
def churn():
    for number in range(10**9):
        cache[number % 500] = json.loads(json.dumps([str(number) * 200, {"n": number}]))
cache, database = {}, sqlite3.connect(":memory:")
context, loop = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), asyncio.new_event_loop()
threading.Thread(target=churn, daemon=True).start()
print(flush=True)
sys.stdin.read()"""], {}),
    "node": (["node", "-e", """
const cache = new Map();
let number = 0;
setInterval(() => {
    for (let i = 0; i < 200; i++, number++)
        cache.set(number % 2000, [Buffer.alloc(5000), JSON.stringify({number})]);
    if (number == 4000) console.log();
}, 5);"""], {}),
}
INTERPRETERS["python_on_malloc"] = (INTERPRETERS["python"][0], {"PYTHONMALLOC": "malloc"})


@pytest.mark.parametrize("name", quick_and_long("python node", "python_on_malloc"))
def test_an_interpreter_at_work(name):
    argv, variables = INTERPRETERS[name]
    with started(*argv, env=profiled(rate=1) | variables) as host:
        assert host.stdout.readline() == "\n"
        assert lost_in(scanned(host.pid, 1000)) == {}
