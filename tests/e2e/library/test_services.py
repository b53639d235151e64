"""Debian's own servers and tools work under heaptally while dumps are taken, and are named."""
import concurrent.futures
import os
import signal
from pathlib import Path

import pytest
import servers
from hazards import SURE, both_rates, compare, next_line
from pprof_file import Profile
from servers import children_of
from support import HOSTS, KIB, MIB, PYTHON, dumps_in, profiled, run, started, wait_for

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
    def load():
        assert redis("bgsave") == "Background saving started"
        run("redis-benchmark", "-p", server.port, "-q", "-n", 10000, "-P", 16, "-t", "lpush,incr")
        wait_for(lambda: "rdb_bgsave_in_progress:0" in redis("info", "persistence"), "the save")

    with servers.redis(env=profiled(rate=rate)) as server:
        redis = server.client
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


def greeting_site(greeting):
    """Its buffer is a block that every rate picks."""
    return f'client_header_buffer_size 16m; return 200 "{greeting} $pid $uri";'


@both_rates
def test_nginx_serves_from_workers_across_a_reload(rate, public_folder):
    def get(path):
        with master.client() as link:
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

    env = profiled(rate=rate, signal=SPARE_SIGNAL, out=public_folder)
    with servers.nginx(public_folder, greeting_site("old"), 2, stop=signal.SIGQUIT,
                       env=env) as master:
        old_workers = check_generation("old")
        servers.nginx_command(public_folder, master.port, greeting_site("new"), 2)
        master.send_signal(signal.SIGHUP)
        wait_for(lambda: not children_of(master.pid) & old_workers, "the old workers to end")
        assert not check_generation("new") & old_workers


@both_rates
def test_postgresql_keeps_its_books_under_pgbench(rate, public_folder, public_library):
    env = profiled(rate=rate, signal=SPARE_SIGNAL, out=public_folder) | {
        "LD_PRELOAD": str(public_library)}

    with servers.postgresql(public_folder, env=env) as server:
        with started(*server.client("psql", "-XAt")) as session:
            def ask(query):
                print(f"{query};", file=session.stdin, flush=True)
                return next_line(session.stdout).strip()

            pids = [server.pid, *map(int, ask(
                "select string_agg(pid::text, ' ') from pg_stat_activity").split())]
            assert len(pids) > 3
            run(*server.client("pgbench", "-i", "-I", "dtGp"))
            report = dump_during(
                lambda: run(*server.client("pgbench", "-n", "-c", 3, "-t", 100)).stdout,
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
    def load():
        with server.client() as link:
            replies = link.makefile("rb")
            for number in range(500):
                value = b"%08d" % number * 8192
                link.sendall(b"set k%d 0 0 %d\r\n%b\r\nget k%d\r\n" % (
                    number, len(value), value, number))
                lines = [replies.readline().strip() for _ in range(4)]
                assert (lines[0], lines[2], lines[3]) == (b"STORED", value, b"END")

    with servers.memcached(env=profiled(rate=rate, out=public_folder)) as server:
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
