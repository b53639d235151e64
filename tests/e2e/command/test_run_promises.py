"""heaptally run gives no advice that harms the program, and makes no promise that it breaks."""
import re
import signal
import subprocess
from pathlib import Path

import pytest
from agents import agent_environment, push_once
from pprof_file import Profile
from profile_stores import Pyroscope
from support import (BUILD, COMMAND, MIB, build_host, dumps_in, environment, exclusively, heaptally,
                     run, started)

GO_PROGRAM = """package main

// #include <stdlib.h>
import "C"
import "os"
import "syscall"

func main() {
    C.malloc(16 << 20)
    if len(os.Args) > 1 {
        syscall.Kill(os.Getpid(), syscall.SIGKILL)
    }
}
"""


@pytest.fixture
def go_program():
    folder = BUILD / "hosts/go"
    folder.mkdir(parents=True, exist_ok=True)
    with exclusively(folder / "lock"):
        (folder / "clean_exit.go").write_text(GO_PROGRAM)
        run("go", "build", "clean_exit.go", cwd=folder, env=environment(GOCACHE=folder / "cache"))
    return folder / "clean_exit"


def advice_for(*arguments):
    notice = heaptally("run", *arguments, stdin=subprocess.DEVNULL, status=None).stderr
    return re.search(r"ask for one with: (.*) \d+\n", notice)[1]


@pytest.mark.parametrize("setting", [[], ["--signal", "RTMIN+3"], ["--signal", "none"]])
def test_no_signal_is_ever_advised(setting):
    """Mono, for one, stops its threads with RTMIN+3."""
    assert advice_for(*setting, build_host("holds_memory.c")) == "heaptally dump"


def test_following_the_advice_dumps_a_program_that_the_signal_would_end():
    script = 'trap "exit 9" USR2; echo ready; read line; exit 0'
    with started(COMMAND, "run", "--no-at-exit", "sh", "-c", script,
                 stderr=subprocess.PIPE) as host:
        advice = host.stderr.readline().partition("ask for one with: ")[2].split()
        host.stdout.readline()
        heaptally(*advice[1:])
        host.communicate()
    assert host.returncode == 0 and Profile(dumps_in()[0]).facts["pid"] == str(host.pid)


def test_no_dump_at_exit_is_promised_for_go(go_program):
    notice = heaptally("run", go_program).stderr
    assert "none when a Go program exits" in notice and "one at exit" not in notice
    assert dumps_in() == []


@pytest.mark.parametrize("arguments, status", [([], 0), (["kill"], -signal.SIGKILL)])
def test_a_supervisor_tells_gos_exit_from_a_kill(go_program, arguments, status):
    with Pyroscope() as store:
        heaptally("run", "--push", store.url, "--service", "shop", "--", go_program, *arguments,
                  status=status, env=agent_environment())
    assert sum(each.profile.total("alloc_space") for each in store.uploads) >= 16 * MIB
    assert len(store.uploads_with(killed="true")) == len(arguments)


def test_gos_ledger_file_alone_is_not_taken_for_a_kill(go_program):
    heaptally("run", "--ledger", ".", go_program)
    [ledger] = Path().glob("*.ledger")
    with Pyroscope() as store:
        push_once(ledger, store)
    [upload] = store.uploads
    assert "killed" not in upload.labels and upload.profile.total("inuse_space") >= 16 * MIB
