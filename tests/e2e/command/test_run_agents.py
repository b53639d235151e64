"""heaptally run --serve and run --push."""
import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from agents import agent, agent_environment
from profile_stores import Pyroscope
from puppet import Puppet, dumped, status_of
from servers import redis_command
from support import (COMMAND, KIB, PYTHON, build_host, dumps_in, free_port, refusal, run, started,
                     wait_for)

SERVE = ["--serve", "127.0.0.1:0"]

# The five-minute trial sets this to 300.
REDIS_SECONDS = int(os.environ.get("REDIS_SECONDS", 4))


@contextlib.contextmanager
def running_puppet(*flags):
    with agent("run", "--rate", 1, *flags, "--", build_host("puppet.c")) as parent:
        host = Puppet(parent.process)
        host.pid = host.do("first", 10, 1000)
        yield parent, host


def test_the_server_is_the_parent_and_passes_signals_on():
    with running_puppet(*SERVE) as (parent, host):
        assert status_of(host.pid)["PPid"] == str(parent.process.pid)
        assert parent.profile().total(leaf="hold_first") == 10_000
        assert not any("socket" in os.readlink(fd) for fd in Path(f"/proc/{host.pid}/fd").iterdir())
        parent.process.send_signal(signal.SIGUSR2)
        wait_for(dumps_in, "a dump")
        parent.end(-signal.SIGTERM, signal.SIGTERM)
        assert not Path(f"/proc/{host.pid}").exists()


@pytest.mark.parametrize("command, status", [
    (["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -KILL $$"], -signal.SIGKILL),
    (["no-such-program"], 127),
])
def test_the_exit_status_comes_through(command, status):
    run(COMMAND, "run", *SERVE, "--", *command, status=status)


def test_the_command_starts_with_the_signals_that_it_would_have_had():
    def ignore_children():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    command = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    alone = run(*command, preexec_fn=ignore_children).stdout
    assert run(COMMAND, "run", "--signal", "none", "--no-at-exit", *SERVE, "--", *command,
               preexec_fn=ignore_children).stdout == alone


def test_a_terminal_interrupts_the_command_once():
    script = ("import signal; signal.pthread_sigmask(0, [2, 15]); print(flush=True)\n"
              "print(signal.sigwaitinfo([2]).si_pid, flush=True)\n"
              "signal.sigwait([15]); exit(len(signal.sigpending()))")
    terminal, device = os.openpty()
    with started("setsid", "--ctty", "--wait", COMMAND, "run", *SERVE, "--", PYTHON, "-c", script,
                 stdin=device, stderr=subprocess.DEVNULL) as launcher:
        launcher.stdout.readline()
        os.write(terminal, b"\x03")
        assert launcher.stdout.readline() == "0\n"
        parent = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text()
        os.kill(int(parent), signal.SIGTERM)
        assert launcher.wait() == 0
    os.close(terminal)
    os.close(device)


def test_a_mistake_keeps_the_command_from_starting():
    for flags in (["--serve", "0.0.0.0:0"], ["--push", "http://127.0.0.1:9"], ["--service", "a"]):
        refusal("run", *flags, "--", "touch", "started")
    assert not Path("started").exists()


@pytest.mark.parametrize("ending, status", [("exit", 0), ("abort", -signal.SIGABRT)])
def test_every_allocation_is_pushed_up_to_the_end(ending, status):
    with Pyroscope() as store:
        flags = ["--push", store.url, "--service", "shop", "--push-interval", "50ms"]
        with running_puppet(*flags, *SERVE) as (parent, host):
            folder = re.search(r"(/\S+)/\S+\.ledger", Path(f"/proc/{host.pid}/maps").read_text())[1]
            host.do("children", 3)
            worker = host.do("fork")
            wait_for(lambda: store.uploads_with(pid=worker), "the worker's first push")
            host.do("first", 3, 100)
            host.do("_exit")
            host.do("first", 1, 7)
            host.send(ending)
            parent.end(status)
    assert store.total("alloc_space", "hold_first", pid=host.pid) == 10_007
    assert store.total("alloc_space", "hold_first", pid=worker) == 300
    last_heaps = [each.profile.total(leaf="hold_first")
                  for each in store.uploads_with(killed="true")]
    assert last_heaps == [10_007] * (ending == "abort")
    assert not Path(folder).exists() and store.refusals == []


def test_a_store_that_is_down_does_not_change_the_exit_status():
    done = run(COMMAND, "run", "--rate", 1, "--push", f"http://127.0.0.1:{free_port()}",
               "--service", "shop", "--timeout", "100ms", "--", "sh", "-c", "exit 3", status=3,
               env=agent_environment())
    assert done.stdout == ""


def private_bytes(process):
    return int(status_of(process.pid)["RssAnon"].split()[0]) * KIB


def test_redis_under_load_is_scraped_and_pushed():
    port, sizes = free_port(), []
    with Pyroscope() as store, agent(
            "run", "--rate", "64K", *SERVE, "--serve-interval", "200ms", "--history", 3,
            "--push", store.url, "--service", "redis", "--push-interval", "1s", "--",
            *redis_command(port, "--logfile", "redis.log")) as parent:
        wait_for(lambda: run("redis-cli", "-p", port, "ping", status=None).stdout == "PONG\n")
        redis = int(re.search(r"process_id:(\d+)", run("redis-cli", "-p", port, "info").stdout)[1])
        end = time.monotonic() + REDIS_SECONDS
        while time.monotonic() < end or len(sizes) < 4:
            pushes = len(store.uploads)
            run("redis-benchmark", "-p", port, "-q", "-n", 10_000, "-P", 16, "-c", 8, "-r", 20_000,
                "-d", 500, "-t", "set,get,lpush,lpop")
            assert re.search("zmalloc|sdsnewlen", parent.pprof("heap"))
            wait_for(lambda: len(store.uploads) > pushes, "a push")
            sizes.append(private_bytes(parent.process))
        os.kill(redis, signal.SIGSTOP)
        wait_for(lambda: status_of(redis)["State"].startswith("T"), "redis to stop")
        truth = dumped(redis)
        os.kill(redis, signal.SIGKILL)
        parent.end(-signal.SIGKILL)
    half = len(sizes) // 2
    print(f"{len(store.uploads)} pushes, {len(sizes)} scrapes, {truth.total('alloc_space')} bytes;"
          f" agent KiB: {[size // KIB for size in sizes[::len(sizes) // 10 + 1]]}")
    for kind in ("alloc_space", "alloc_objects"):
        assert store.total(kind) == truth.total(kind) > 0
    assert store.uploads[-1].profile.total("inuse_space") == truth.total("inuse_space")
    assert min(sizes[-2:]) < max(sizes[:half]) + 1024 * KIB
    assert store.refusals == []
