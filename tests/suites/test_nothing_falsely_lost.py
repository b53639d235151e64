"""`heaptally holders` calls nothing lost that is not, in servers at work and while pointers move.
Every allocation is recorded, so one wrong object fails a test."""
import contextlib
import http.client
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from scans import VALGRIND, scan, valgrind_losses, waiting
from servers import as_ordinary_user, children_of, serving
from suites import long, quick_and_long
from support import (PYTHON, TIME_LIMIT, free_port, heaptally_json, profiled, run, started,
                     wait_for)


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
    port = free_port()
    load = ["redis-benchmark", "-p", port, "-q", "-l", "-n", 2000, "-c", 4, "-P", 8, "-r", 5000,
            "-t", "set,get,lpush,lpop,hset,sadd,spop,zadd,zpopmin"]
    with serving("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                 "--enable-debug-command", "local", port=port, env=profiled(rate=1)) as server:
        run("redis-cli", "-p", port, "debug", "populate", 20000, "kept", 100)
        with started(*load, stdout=subprocess.DEVNULL):
            wait_for(lambda: run("redis-cli", "-p", port, "exists", "myhash").stdout == "1\n")
            for _ in range(scans):
                assert lost_in(scanned(server.pid, 60000)) == {}
                keys = heaptally_json("holders", server.pid, "--focus", "^debugCommand$")
                by_server = sum(holder["bytes"] for row in keys["rows"] for holder in row["holders"]
                                if holder["root"].partition(".")[0] == "server")
                assert by_server > 0.9 * keys["total"]


NGINX_SETTINGS = """
daemon off; worker_processes 1; pid nginx.pid; error_log stderr;
events {{ worker_connections 64; }}
http {{
    access_log off; open_file_cache max=100;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; root .; }}
}}
"""


def test_nginx_with_open_connections(public_folder):
    port, settings = free_port(), public_folder / "nginx.conf"
    settings.write_text(NGINX_SETTINGS.format(port=port))
    with serving("/usr/sbin/nginx", "-p", public_folder, "-c", settings, "-e", "stderr", port=port,
                 env=profiled(rate=1)) as master, contextlib.ExitStack() as links:
        for _ in range(20):
            link = http.client.HTTPConnection("127.0.0.1", port, TIME_LIMIT)
            links.callback(link.close)
            link.request("GET", "/nginx.conf")
            assert link.getresponse().read() == settings.read_bytes()
        for pid in master.pid, *children_of(master.pid):
            assert lost_in(scanned(pid, 20)) == {}


def test_memcached_with_items():
    port = free_port()
    with serving("memcached", "-l", "127.0.0.1", "-p", port, "-u", "nobody", port=port,
                 env=profiled(rate=1)) as server, socket.create_connection(
                     ("127.0.0.1", port), TIME_LIMIT) as link:
        replies = link.makefile("rb")
        for number in range(300):
            link.sendall(b"set k%d 0 0 %d\r\n%b\r\n" % (number, number * 9, b"v" * number * 9))
            assert replies.readline() == b"STORED\r\n"
        assert lost_in(scanned(server.pid, 100)) == {}


@long
def test_postgresql_loses_only_what_valgrind_says_it_does(public_folder, public_library):
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda p: float(p.parent.name))
    port, data = free_port(), public_folder / "data"
    client = ["-h", "127.0.0.1", "-p", port, "-U", "tester", "postgres"]
    options = as_ordinary_user() | {"cwd": public_folder}
    run(tools / "initdb", "--no-sync", "--no-locale", "-A", "trust", "-U", "tester", data,
        **options)

    @contextlib.contextmanager
    def postgres(*launcher, env=None):
        with serving(*launcher, tools / "postgres", "-D", data, "-h", "127.0.0.1", "-p", port,
                     "-k", "", "-F", "-c", "autovacuum=off", port=port, stop=signal.SIGINT,
                     env=env, **options) as server:
            wait_for(lambda: run(tools / "pg_isready", *client[:-1], status=None).returncode == 0)
            yield server

    with postgres(*VALGRIND, "--run-libc-freeres=no"):
        pass
    really_lose = {frame.findtext("fn") for loss in valgrind_losses(public_folder)
                   for frame in loss.find("stack")[:3]}
    with postgres(env=profiled(rate=1) | {"LD_PRELOAD": str(public_library)}) as server:
        run(tools / "pgbench", "-i", "-I", "dtGp", *client)
        with started(tools / "pgbench", "-n", "-c", 2, "-R", 200, "-T", 600, *client):
            def backends():
                return run(tools / "psql", "-XAtc", "select pid from pg_stat_activity where "
                           "query like '%pgbench_%' and application_name = 'pgbench'",
                           *client).stdout.split()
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
