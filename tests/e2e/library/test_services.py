"""Debian's own servers and tools work under heaptally while dumps are taken, and are named."""
import concurrent.futures
import contextlib
import http.client
import os
import signal
import socket
from pathlib import Path

import pytest
from hazards import SURE, both_rates, compare, next_line
from pprof_file import Profile
from servers import as_ordinary_user, children_of, serving
from support import (HOSTS, KIB, MIB, PYTHON, TIME_LIMIT, dumps_in, free_port,
                     profiled, run, started, wait_for)

SPARE_SIGNAL = signal.SIGRTMIN + 3  # nginx, PostgreSQL and bash with a trap handle SIGUSR2


def dump_of(pid, folder=".", number=signal.SIGUSR2):
    pattern = f"*.{pid}.*.pb.gz"
    before = set(Path(folder).glob(pattern))
    os.kill(pid, number)
    return Profile(wait_for(lambda: set(Path(folder).glob(pattern)) - before, "a dump").pop())


def functions_in(profile):
    return {name for sample in profile.samples for name in sample.stack}


def dump_during(load, take_dumps):
    """Takes dumps for as long as `load` runs, and returns its result."""
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        result = pool.submit(load)
        while True:
            take_dumps()
            if concurrent.futures.wait([result], timeout=0.25).done:
                return result.result()


@both_rates
def test_redis_serves_and_saves_in_the_background(rate):
    port = free_port()

    def redis(*words):
        return run("redis-cli", "-p", port, *words).stdout.strip()

    def load():
        assert redis("bgsave") == "Background saving started"
        run("redis-benchmark", "-p", port, "-q", "-n", 10000, "-P", 16, "-t", "lpush,incr")
        wait_for(lambda: "rdb_bgsave_in_progress:0" in redis("info", "persistence"), "the save")

    with serving("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                 "--enable-debug-command", "local", port=port, env=profiled(rate=rate)) as server:
        redis("debug", "populate", 2000, "key", 16 * KIB)
        dump_during(load, lambda: dump_of(server.pid))
        assert "rdb_last_bgsave_status:ok" in redis("info", "persistence")
        assert "2000 keys read" in run("redis-check-rdb", "dump.rdb").stdout
        assert (redis("llen", "mylist"), redis("get", "counter:__rand_int__")) == ("10000", "10000")
        assert dump_of(server.pid).total(under="debugCommand") > 8 * MIB

        redis("config", "set", "rdb-key-save-delay", 1000000)  # keeps the next child alive
        redis("bgsave")
        [child] = children_of(server.pid)
        assert dump_of(child).total(under="debugCommand") > 8 * MIB


NGINX_SETTINGS = """
daemon off; worker_processes 2; pid nginx.pid; error_log stderr;
events {{ worker_connections 64; }}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    client_header_buffer_size 16m;  # a block that every rate picks
    server {{ listen 127.0.0.1:{port} reuseport; return 200 "{greeting} $pid $uri"; }}
}}
"""


@both_rates
def test_nginx_serves_from_workers_across_a_reload(rate, public_folder):
    port, settings = free_port(), public_folder / "nginx.conf"

    def get(path):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, TIME_LIMIT)) as link:
            link.request("GET", path)
            return link.getresponse().read().decode().split()

    def load(greeting):
        workers, count = set(), 0
        while count < 200 or len(workers) < 2:
            said, pid, path = get(f"/{count}")
            assert (said, path) == (greeting, f"/{count}")
            workers, count = workers | {int(pid)}, count + 1
        return workers

    def check_generation(greeting):
        workers = load(greeting)
        assert workers == dump_during(lambda: load(greeting), lambda: [
            dump_of(pid, public_folder, SPARE_SIGNAL) for pid in (master.pid, *workers)])
        for pid in workers:
            profile = dump_of(pid, public_folder, SPARE_SIGNAL)
            assert profile.total("alloc_space", under="ngx_process_events_and_timers") >= SURE
        return workers

    settings.write_text(NGINX_SETTINGS.format(port=port, greeting="old"))
    env = profiled(rate=rate, signal=SPARE_SIGNAL, out=public_folder)
    with serving("/usr/sbin/nginx", "-p", public_folder, "-c", settings, "-e", "stderr", port=port,
                 stop=signal.SIGQUIT, env=env) as master:
        old_workers = check_generation("old")
        settings.write_text(NGINX_SETTINGS.format(port=port, greeting="new"))
        master.send_signal(signal.SIGHUP)
        wait_for(lambda: not children_of(master.pid) & old_workers, "the old workers to end")
        assert not check_generation("new") & old_workers


@both_rates
def test_postgresql_keeps_its_books_under_pgbench(rate, public_folder, public_library):
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda p: float(p.parent.name))
    port, data = free_port(), public_folder / "data"
    client = ["-h", "127.0.0.1", "-p", port, "-U", "tester", "postgres"]
    options = as_ordinary_user() | {"cwd": public_folder}
    run(tools / "initdb", "--no-sync", "--no-locale", "-A", "trust", "-U", "tester", data,
        **options)
    env = profiled(rate=rate, signal=SPARE_SIGNAL, out=public_folder) | {
        "LD_PRELOAD": str(public_library)}

    with serving(tools / "postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", "-F",
                 "-c", "autovacuum=off", port=port, stop=signal.SIGINT, env=env,
                 **options) as server:
        wait_for(lambda: run(tools / "pg_isready", *client[:-1], status=None).returncode == 0)
        with started(tools / "psql", "-XAt", *client) as session:
            def ask(query):
                print(f"{query};", file=session.stdin, flush=True)
                return next_line(session.stdout).strip()

            pids = [server.pid, *map(int, ask(
                "select string_agg(pid::text, ' ') from pg_stat_activity").split())]
            assert len(pids) > 3
            run(tools / "pgbench", "-i", "-I", "dtGp", *client)
            report = dump_during(
                lambda: run(tools / "pgbench", "-n", "-c", 3, "-t", 100, *client).stdout,
                lambda: [dump_of(pid, public_folder, SPARE_SIGNAL) for pid in pids])
            assert "processed: 300/300" in report
            assert ask("select sum(abalance) from pgbench_accounts") == ask(
                "select sum(delta) from pgbench_history")
            assert ask(f"select length(repeat('x', {SURE}))") == str(SURE)
            backend = dump_of(int(ask("select pg_backend_pid()")), public_folder, SPARE_SIGNAL)
        assert backend.total("alloc_space", under="PostgresMain") >= SURE
        if rate == 1:
            for path in dumps_in(public_folder)[-len(pids):]:
                assert "PostmasterMain" in functions_in(Profile(path))


@both_rates
def test_memcached_returns_what_it_stored(rate, public_folder):
    port = free_port()

    def load():
        with socket.create_connection(("127.0.0.1", port), TIME_LIMIT) as link:
            replies = link.makefile("rb")
            for number in range(500):
                value = b"%08d" % number * 8192
                link.sendall(b"set k%d 0 0 %d\r\n%b\r\nget k%d\r\n" % (
                    number, len(value), value, number))
                lines = [replies.readline().strip() for _ in range(4)]
                assert (lines[0], lines[2], lines[3]) == (b"STORED", value, b"END")

    with serving("memcached", "-l", "127.0.0.1", "-p", port, "-u", "nobody", "-m", 256, port=port,
                 env=profiled(rate=rate, out=public_folder)) as server:
        dump_during(load, lambda: dump_of(server.pid, public_folder))
        # Debian's binary has no names of its own, but libevent's show that the stacks are whole.
        assert dump_of(server.pid, public_folder).total(under="event_base_loop") > 16 * MIB


@both_rates
@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_python_with_threads_and_processes(rate, start_method):
    def dump_workers(process, folder):
        workers = [int(word) for word in next_line(process.stdout).split()]
        if folder.name == "profiled":
            for pid in workers:
                assert dump_of(pid, folder).total(under="PyByteArray_Resize") >= SURE
            assert rate > 1 or "<module>" in functions_in(
                dump_of(process.pid, folder))

    result = compare(PYTHON, HOSTS / "services/threads_and_pool.py", start_method, rate=rate,
                     at_exit=0, converse=dump_workers)
    assert [line[:2] for line in result.stdout.splitlines()[:2]] == ["0 ", "0 "]


@both_rates
def test_gxx_compiles_the_same_code(rate):
    source = "#include <vector>\nint f(int n) { return std::vector<int>(n, 1).back(); }\n"
    result = compare("g++", "-O2", "-S", "-o", "-", "source.cc", rate=rate, interval="500ms",
                     keep=1, depth=16,
                     prepare=lambda folder: (folder / "source.cc").write_text(source))
    assert "_Z1fi:" in result.stdout
    [compiler] = [each for each in result.dumped_on("exit") if each.facts["program"] == "cc1plus"]
    assert compiler.total("alloc_space", leaf="xmalloc") + compiler.total(
        "alloc_space", leaf="xcalloc") > 0


@both_rates
def test_a_bash_script(rate):
    def dump_while_it_reads(process, folder):
        assert next_line(process.stdout) == "ready\n"
        if folder.name == "profiled":
            assert dump_of(process.pid, folder, SPARE_SIGNAL).total(under="printf_builtin") >= SURE
        print(file=process.stdin, flush=True)

    result = compare("bash", HOSTS / "services/pipelines.bash", rate=rate, signal=SPARE_SIGNAL,
                     converse=dump_while_it_reads)
    assert result.stdout.endswith("ONE\nTWO\nTHREE\nleaving\n")
    assert {"bash", "sort", "tr"} <= {each.facts["program"] for each in result.dumped_on("exit")}
