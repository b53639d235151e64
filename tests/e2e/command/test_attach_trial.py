"""Attaches to busy programs again and again. TEST_ATTACHES and TEST_ATTACH_KILLS lengthen it."""
import contextlib
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
from allocators import ALLOCATORS
from attaching import busy, on_x86_64
from support import COMMAND, flats, heaptally, started, wait_for

pytestmark = on_x86_64
ROUNDS = int(os.environ.get("TEST_ATTACHES", 24))
KILLS = int(os.environ.get("TEST_ATTACH_KILLS", 16))
# The first attach is the one that loads the library, so each program has only these rounds.
RATES = ["512K", "4K", "512K", "64K"]
PRELOADS = [preload for preload, _ in ALLOCATORS.values()]


@pytest.mark.parametrize("number", range(ROUNDS // len(RATES)))
def test_a_busy_program_notices_nothing(number):
    mode = "spinning" if number % 5 == 4 else "busy"
    with busy(mode, PRELOADS[number % len(PRELOADS)]) as process:
        for rate in RATES:
            heaptally("attach", process.pid, "--rate", rate)
            wait_for(lambda: flats("--type", "alloc_space", process.pid))
            heaptally("detach", process.pid)


def worker_of(command):
    """A handle that cannot come to mean another process; or None if the command has ended."""
    children = Path(f"/proc/{command.pid}/task/{command.pid}/children")
    while command.poll() is None:
        for child in children.read_text().split():
            with contextlib.suppress(ProcessLookupError):
                return os.pidfd_open(int(child))
    return None


def await_trace(pid, command):
    """Most of a command's time goes by before it touches the process."""
    def is_traced(thread):
        with contextlib.suppress(OSError):
            return "TracerPid:\t0\n" not in (thread / "status").read_text()
    while command.poll() is None and not any(map(is_traced, Path(f"/proc/{pid}/task").iterdir())):
        pass


@pytest.mark.parametrize("victim", ["command", "worker"])
@pytest.mark.parametrize("number", range(KILLS // 4))
def test_a_kill_does_the_program_no_harm(victim, number):
    """A worker that dies just as it stops a thread leaves an EINTR, so that program allows one."""
    chance = random.Random(number)
    mode = "busy" if victim == "command" else "lenient"
    with busy(mode, PRELOADS[number % len(PRELOADS)]) as process:
        for step in "attach", "detach":
            with started(COMMAND, step, process.pid, stderr=subprocess.DEVNULL) as command:
                worker = worker_of(command)
                await_trace(process.pid, command)
                time.sleep(chance.uniform(0, 0.003))
                if victim == "worker" and worker:
                    with contextlib.suppress(ProcessLookupError):
                        signal.pidfd_send_signal(worker, signal.SIGKILL)
                command.kill()
                if worker:
                    os.close(worker)
            heaptally(step, process.pid)  # whatever was left half done
