"""HEAPTALLY_LEDGER: the ledger as a file that outlives its process."""
import gzip
import os
import resource
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from hazards import needs_root
from puppet import NOBODY, contents, dumped, in_namespaces, ledger_of, ledgers_in, puppet
from support import MIB, heaptally, heaptally_json, refusal, run

VERSION_OFFSET = 16


def killed_ledger():
    with puppet(ledger=".") as host:
        host.do("first", 100, 3000)
        host.kill()
    return ledger_of(host.pid)


def test_the_file_is_private_and_holds_no_descriptor():
    with puppet(ledger=".", options={"umask": 0}) as host:
        host.do("stacks", 4096, 10)
        assert ledger_of(host.pid).stat().st_mode & 0o7777 == 0o600
        assert sorted(os.listdir(f"/proc/{host.pid}/fd")) == ["0", "1", "2"]
        child = host.do("fork")
        assert ledger_of(child).stat().st_mode & 0o7777 == 0o600
        for pid in (host.pid, child):
            assert sorted(os.listdir(f"/proc/{pid}/fd")) == ["0", "1", "2"]


def test_after_a_kill_the_file_gives_the_heap_as_it_was():
    with puppet(ledger=".") as host:
        host.do("label")
        host.do("first", 100, 3000)
        host.do("free_first", 40)
        alive = dumped(host.pid)
        assert contents(dumped(ledger_of(host.pid))) == contents(alive)
        host.kill()
    dead = dumped(ledger_of(host.pid))
    assert dead.total(leaf="hold_first", tenant="acme") == 180_000
    assert contents(dead) == contents(alive)
    assert (dead.facts["reason"], dead.facts["run"]) == ("ledger", alive.facts["run"])


def uptime_of(ledger):
    return int(dumped(ledger).facts["uptime"])


def test_the_clock_of_a_file_runs_only_while_its_process_does():
    with puppet(ledger=".") as host:
        host.do("first", 1, 10)
        ledger = ledger_of(host.pid)
        assert uptime_of(ledger) < uptime_of(ledger)
        host.kill()
    assert uptime_of(ledger) == uptime_of(ledger)


def test_the_clock_runs_on_the_file_system_of_a_container_too():
    mount = ("mount -t tmpfs none disk && cd disk && mkdir low up work root && "
             "mount -t overlay -o lowerdir=low,upperdir=up,workdir=work none root")
    Path("disk").mkdir()
    namespaces = in_namespaces("--mount")
    if run(*namespaces, "sh", "-c", mount, status=None).returncode != 0:
        pytest.skip("mounting an overlay is not permitted here")
    with puppet(*namespaces, "sh", "-c", f'{mount} && HEAPTALLY_LEDGER=root exec "$0"') as host:
        ledger = ledger_of(host.pid, f"/proc/{host.pid}/cwd/root")
        assert uptime_of(ledger) < uptime_of(ledger)


def test_a_crash_leaves_the_file():
    no_core = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0))}
    with puppet(ledger=".", options=no_core) as host:
        host.do("first", 5, 1000)
        host.send("abort")
        assert host.process.wait() == -signal.SIGABRT
    assert dumped(ledger_of(host.pid)).total(leaf="hold_first") == 5000


def test_a_buffer_that_is_killed_in_the_middle_of_a_realloc_is_there():
    with puppet(ledger=".") as host:
        host.send("die_in_realloc", 16 * MIB)
        assert host.process.wait() == -signal.SIGKILL
    assert dumped(ledger_of(host.pid)).total(leaf="die_in_realloc") == 16 * MIB


@pytest.mark.parametrize("words", [
    ["top", "FILE"], ["tags", "FILE"], ["diff", "FILE", "FILE"], ["report", "FILE", "-o", "out"],
    ["merge", "FILE", "-o", "out"], ["convert", "FILE", "--to", "folded"],
    ["symbolize", "FILE", "-o", "out"],
], ids=lambda words: words[0])
def test_every_command_reads_a_ledger_file_as_it_reads_its_dump(words):
    def outcome(name):
        done = heaptally(*[name if word == "FILE" else word for word in words])
        return done.stdout, Path("out").exists() and Path("out").stat().st_size > 0

    ledger = killed_ledger().rename("source")
    from_ledger = outcome(ledger)
    heaptally("dump", ledger, "-o", "dump")
    Path("dump").replace(ledger)
    assert from_ledger == outcome(ledger) != ("", False)


def test_a_ledger_reads_the_same_gzipped_or_from_a_pipe():
    with puppet(ledger=".", memory="4M") as host:
        host.do("first", 100, 3000)
        host.kill()
    ledger = ledger_of(host.pid)
    Path("ledger.gz").write_bytes(gzip.compress(ledger.read_bytes(), 1))
    plain = heaptally_json("top", ledger)["rows"]
    assert heaptally_json("top", "ledger.gz")["rows"] == plain
    with subprocess.Popen(["cat", ledger], stdout=subprocess.PIPE) as cat:
        assert heaptally_json("top", "-", stdin=cat.stdout)["rows"] == plain


def test_a_forked_child_gets_its_own_file_and_the_parents_stays_right():
    with puppet(ledger=".") as host:
        host.do("first", 100, 1000)
        child = host.do("fork")
        host.do("free_first", 30)
        host.do("second", 5, 1000)
        os.kill(child, signal.SIGKILL)
        assert host.answer() == host.pid
        host.do("first", 1, 1000)
        host.kill()
    parents, childs = dumped(ledger_of(host.pid)), dumped(ledger_of(child))
    assert (parents.total(leaf="hold_first"), parents.total(leaf="hold_second")) == (101_000, 0)
    assert (childs.total(leaf="hold_first"), childs.total(leaf="hold_second")) == (70_000, 5000)
    assert childs.facts["pid"] == str(child) and childs.facts["run"] != parents.facts["run"]


@pytest.mark.parametrize("ending", ["exit", "_exit", "quick_exit"])
def test_a_normal_exit_removes_only_its_own_file(ending):
    with puppet(ledger=".") as host:
        host.do("fork")
        assert len(ledgers_in()) == 2
        host.do(ending)
        assert ledgers_in() == [ledger_of(host.pid)]
        host.send(ending)
        assert host.process.wait() == 0
    assert not os.listdir()


@needs_root
def test_what_a_worker_of_another_user_cannot_remove_its_relatives_do():
    evidence = killed_ledger()
    with puppet(ledger=".") as host:
        crashed = host.do("fork")
        host.do("setuid", NOBODY)
        host.do("failed_exec")
        host.do("abort")
        evidence = {evidence, ledger_of(crashed)}
        for _ in range(3):
            worker = host.do("fork")
            assert set(ledgers_in()) == evidence | {ledger_of(host.pid), ledger_of(worker)}
            host.do("setuid", NOBODY)
            host.do("exit")
        host.send("exit")
        assert host.process.wait() == 0
    assert set(ledgers_in()) == evidence


def test_a_directory_stands_for_its_ledger_only_if_it_has_just_one():
    ledger = killed_ledger()
    assert heaptally_json("top", ".")["rows"] == heaptally_json("top", ledger)["rows"]
    killed_ledger()
    assert "name one of its ledger files" in refusal("top", ".")


def test_a_daemon_keeps_one_file():
    with puppet(ledger=".") as host:
        daemon = host.do("daemon")
        assert host.process.wait() == 0
        assert ledgers_in() == [ledger_of(daemon)]


def test_short_lived_children_leave_no_files():
    with puppet(ledger=".") as host:
        host.do("children", 5)
        host.do("first", 3, 1000)
        host.kill()
    assert os.listdir() == [ledger_of(host.pid).name]
    assert dumped(ledger_of(host.pid)).total(leaf="hold_first") == 3000


def test_an_exec_replaces_the_file_and_a_failed_one_keeps_it():
    with puppet(ledger=".") as host:
        first = ledger_of(host.pid)
        host.do("exec")
        assert ledger_of(host.pid) != first
        host.do("first", 3, 1000)
        host.do("failed_exec")
        host.do("first", 4, 1000)
        host.kill()
    assert dumped(ledger_of(host.pid)).total(leaf="hold_first") == 7000


def test_a_missing_directory_costs_one_warning_and_nothing_else():
    with puppet(ledger="/dev/null/ledgers", options={"stderr": subprocess.PIPE}) as host:
        host.do("first", 3, 1000)
        assert dumped(host.pid).total(leaf="hold_first") == 3000
        errors = host.process.communicate()[1]
    assert host.process.returncode == 0
    assert errors.count("\n") == 1 and "/dev/null/ledgers" in errors


def test_a_file_size_limit_brings_no_signal():
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MIB // 2, MIB // 2)),
             "stderr": subprocess.PIPE}
    with puppet(ledger=".", options=limit) as host:
        host.do("stacks", 16384, 10)
        child = host.do("fork")
        assert host.do("first", 3, 1000) == child != host.pid


@pytest.mark.parametrize("disk_size", ["4k", "300k", "1m"])
def test_a_full_disk_never_brings_sigbus(disk_size):
    Path("disk").mkdir()
    script = f'mount -t tmpfs -o size={disk_size} none disk && HEAPTALLY_LEDGER=disk exec "$0"'
    with puppet(*in_namespaces("--mount"), "sh", "-c", script) as host:
        disk = Path(f"/proc/{host.pid}/cwd/disk")
        host.do("first", 10, 1000)
        run("dd", "if=/dev/zero", f"of={disk}/filler", status=1)
        host.do("stacks", 2048, 10)
        child = host.do("fork")
        assert host.do("stacks", 4096, 10) == child != host.pid
        in_child = dumped(child)
        assert host.do("exit") == host.pid
        in_parent = dumped(host.pid)
        if disk_size != "4k":
            assert contents(dumped(ledger_of(host.pid, disk))) == contents(in_parent)
    for profile, blocks in ((in_parent, 2048), (in_child, 2048 + 4096)):
        assert profile.total(leaf="hold_first") == 10_000
        assert profile.total("inuse_objects", leaf="hold_second") == blocks or profile.warnings
        assert profile.total("inuse_objects", leaf="hold_second") <= blocks


def test_a_newer_version_is_refused_by_name():
    ledger = killed_ledger()
    with ledger.open("r+b") as file:
        file.seek(VERSION_OFFSET)
        file.write(struct.pack("<I", 7))
    message = refusal("dump", ledger, "-o", "out")
    assert ledger.name in message and "version 7" in message and "version 2" in message
    assert not Path("out").exists()


@pytest.mark.parametrize("size", [16, 1000, 40_000])
def test_a_cut_off_file_says_so(size):
    ledger = killed_ledger()
    os.truncate(ledger, size)
    assert f"{ledger.name}: the ledger is cut off" in refusal("top", ledger)


def test_dump_never_writes_over_its_source():
    ledger = killed_ledger()
    refusal("dump", ledger, "-o", f"./{ledger}")
    assert dumped(ledger).facts["reason"] == "ledger"
