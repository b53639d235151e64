"""Reading a running process from outside: dump, top and ps."""
import json
import os
import pty
import shutil
import signal
import subprocess
import tempfile
import termios
from pathlib import Path

import pytest

from hazards import needs_root
from pprof_file import Profile
from puppet import (NOBODY, contents, core_of, dumped, in_namespaces, ledger_of, puppet, status_of,
                    stop)
from support import (COMMAND, LIBRARY, MIB, build_host, dump_by_signal, dumps_in, flats, heaptally,
                     profiled, refusal, run, started, wait_for)


def test_dump_needs_no_signal_no_thread_and_no_wakening():
    with puppet(signal="none") as host:
        host.do("first", 100, 3000)
        host.do("churn", 7, 50)
        wait_for(lambda: status_of(host.pid)["State"].startswith("S"), "the host to sleep")
        before = status_of(host.pid)
        profile = dumped(host.pid)
        after = status_of(host.pid)
    assert profile.total(leaf="hold_first", under="main") == 300_000
    assert profile.total("alloc_objects", leaf="churn") == 7
    assert profile.total(leaf="churn") == 0
    assert (profile.facts["reason"], profile.facts["pid"]) == ("process", str(host.pid))
    assert after["Threads"] == "1"
    assert after["voluntary_ctxt_switches"] == before["voluntary_ctxt_switches"]


def test_a_stopped_process_is_read_and_stays_stopped():
    with puppet() as host:
        host.do("first", 10, 1000)
        stop(host.pid)
        assert dumped(host.pid).total(leaf="hold_first") == 10_000
        assert status_of(host.pid)["State"].startswith("T")


def test_a_deadlocked_process_is_read():
    with puppet(signal="none") as host:
        host.do("first", 10, 1000)
        host.do("deadlock")
        assert dumped(host.pid).total(leaf="hold_first") == 10_000


def test_a_process_whose_main_thread_has_ended_is_read():
    with puppet() as host:
        host.do("end_main_thread")
        host.do("first", 10, 1000)
        wait_for(lambda: status_of(host.pid)["State"].startswith("Z"), "the main thread to end")
        assert dumped(host.pid).total(leaf="hold_first") == 10_000


@pytest.mark.parametrize("rate", [1, 4096])
def test_a_quiet_process_reads_the_same_from_outside_by_signal_and_from_its_core(rate):
    with puppet(rate=rate, labels="service=api") as host:
        host.do("first", 500, 700)
        host.do("label")
        host.do("stacks", 32, 9000)
        host.do("churn", 100, 5000)
        outside = dumped(host.pid)
        by_signal = Profile(dump_by_signal(host.pid))
        from_core = dumped(core_of(host.pid))
    assert outside.total(leaf="hold_second", tenant="acme", service="api") > 0
    assert contents(outside) == contents(by_signal) == contents(from_core)
    assert outside.mappings == by_signal.mappings == from_core.mappings
    assert outside.facts["run"] == by_signal.facts["run"] == from_core.facts["run"]
    assert [each.facts["reason"] for each in (outside, by_signal, from_core)] == [
        "process", "signal", "core"]


@pytest.mark.parametrize("source", ["pid", "ledger", "core"])
def test_every_source_has_a_peak(source):
    with puppet(**{"ledger": "."} if source == "ledger" else {}) as host:
        host.do("first", 8, MIB)
        host.do("free_first", 7)
        host.do("second", 2, MIB)
        name = {"pid": int, "ledger": ledger_of, "core": core_of}[source](host.pid)
        now, peak = flats(name), flats(name, "--peak")
        assert (now["hold_first"], now["hold_second"]) == (MIB, 2 * MIB)
        assert peak["hold_first"] == 8 * MIB and "hold_second" not in peak
        assert dumped(name, "--peak").total(leaf="hold_first") == 8 * MIB


def test_dump_makes_up_a_name_and_never_replaces_a_file_of_that_name():
    with puppet() as host:
        heaptally("dump", host.pid)
        [first] = dumps_in()
        host.do("first", 1, 1000)
        assert first.name not in heaptally("dump", host.pid).stderr
    assert [Profile(each).total(leaf="hold_first") for each in dumps_in()] == [0, 1000]
    assert first.name.startswith(f"heaptally.puppet.{host.pid}.")


def test_dump_writes_to_standard_output():
    with puppet() as host:
        host.do("first", 1, 1000)
        done = heaptally("dump", host.pid, "-o", "-", encoding=None, errors=None)
    assert Profile(done.stdout).total(leaf="hold_first") == 1000


def test_names_come_through_the_root_of_a_container():
    Path("image").mkdir()
    shutil.copy(build_host("puppet.c", "-shared", "-fPIC", "-Dmain=library_main"), "in_library.so")
    Path("main.c").write_text("int library_main(int, char **);\n"
                              "int main(int c, char **v) { return library_main(c, v); }\n")
    image = Path("image").resolve()
    run("gcc", "main.c", "-L.", "-l:in_library.so", f"-Wl,-rpath,{image}", "-o", "program")
    script = "mount -t tmpfs none image && cp program in_library.so image && exec image/program"
    with puppet(*in_namespaces("--mount"), "sh", "-c", script) as host:
        host.do("first", 10, 1000)
        profile = dumped(host.pid)
    assert not list(image.iterdir())
    assert profile.total(leaf="hold_first", under="main") == 10_000


def test_a_process_in_another_pid_namespace_is_read_by_our_number_for_it():
    with puppet(*in_namespaces("--pid", "--fork")) as host:
        assert host.do("first", 10, 1000) == 1
        pid = Path(f"/proc/{host.pid}/task/{host.pid}/children").read_text().strip()
        assert dumped(pid).total(leaf="hold_first") == 10_000


def test_a_process_without_heaptally_gets_a_clear_error():
    with started("cat") as process:
        for words in (["dump"], ["top"], ["rate"]):
            message = refusal(*words, process.pid)
            assert f"process {process.pid}: it does not run with libheaptally.so" in message
    assert not dumps_in()


def test_a_process_that_has_ended_gets_a_clear_error_and_costs_no_file():
    Path("kept").write_text("precious")
    with puppet() as host:
        host.send("exit")
        os.waitid(os.P_PID, host.pid, os.WEXITED | os.WNOWAIT)
        assert "has exited" in refusal("dump", host.pid, "-o", "kept")
    assert "no such process" in refusal("dump", 2 ** 22 + 1, "-o", "kept")
    assert Path("kept").read_text() == "precious"


def test_a_process_that_exits_during_the_read_gets_a_clear_error():
    """Kills the host before the command's first read of its memory, its second, and so on."""
    saboteur = build_host("kill_at_read.c", "-shared", "-fPIC")
    for reads in range(1, 1000):
        with puppet() as host:
            host.do("first", 10, 1000)
            env = {"LD_PRELOAD": str(saboteur), "VICTIM": str(host.pid), "READS": str(reads)}
            done = heaptally("dump", host.pid, "-o", "out.pb.gz", env=env, status=None)
        if done.returncode == 0:
            break
        assert done.returncode == 2 and f"process {host.pid}: it has exited" in done.stderr
        assert not dumps_in()
    assert reads > 5
    assert Profile("out.pb.gz").total(leaf="hold_first") == 10_000


@needs_root
def test_a_refusal_gives_the_ways_that_work():
    with puppet() as host, tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        done = run(shutil.copy(COMMAND, folder), "top", host.pid, user=NOBODY, cwd=folder, status=2)
    for advice in ("another user", "sudo", "HEAPTALLY_LEDGER"):
        assert advice in done.stderr
    assert "kill" not in done.stderr  # the program may have its own use for the signal


def test_ps_shows_live_bytes_rss_and_rate():
    with puppet() as exact, puppet(rate="64K") as sampled, started("cat") as plain:
        exact.do("first", 3, MIB)
        done = heaptally("ps", exact.pid, sampled.pid, plain.pid, "--json", status=2)
        table = heaptally("ps", exact.pid, sampled.pid).stdout.splitlines()
        total = dumped(exact.pid).total()
        resident = int(status_of(exact.pid)["VmRSS"].split()[0]) * 1024
    first, second = json.loads(done.stdout)["rows"]
    assert (first["pid"], first["program"], first["rate"]) == (exact.pid, "puppet", 1)
    assert (first["live_bytes"], first["resident_bytes"]) == (total, resident)
    assert (second["pid"], second["rate"]) == (sampled.pid, 65536)
    assert f"process {plain.pid}" in done.stderr
    assert len(table) == 3 and table[1].split()[0] == str(exact.pid) and "3.00 MiB" in table[1]


def test_ps_finds_the_profiled_processes_and_no_others():
    script = f"""
        mkfifo input ready
        exec 3<> input 4<> ready
        sleep 1000 &
        LD_PRELOAD={LIBRARY} {build_host("puppet.c")} <&3 >&4 &
        read parent <&4; echo fork >&3; read child <&4
        echo $parent $child
        {COMMAND} ps --json"""
    namespaces = in_namespaces("--pid", "--fork", "--kill-child", "--mount-proc")
    pids, listing = run(*namespaces, "sh", "-c", script).stdout.split("\n", 1)
    parent, child = map(int, pids.split())
    rows = json.loads(listing)["rows"]
    assert [(row["pid"], row["parent"]) for row in rows] == [(parent, 1), (child, parent)]


def test_ps_keeps_a_program_name_from_driving_the_terminal():
    program = shutil.copy(build_host("puppet.c"), "red\x1b[31m")
    with puppet(program=f"./{program}") as host:
        table = heaptally("ps", host.pid).stdout
    assert "red" in table and "\x1b" not in table


def read_until(stream, text):
    for line in stream:
        if text in line:
            return line
    pytest.fail(f"the output ended without {text!r}")


def test_top_watch_refreshes_until_the_process_ends():
    with puppet() as host:
        host.do("first", 1, MIB)
        with started(COMMAND, "top", "--watch", host.pid, "--interval", "20ms",
                     stderr=subprocess.PIPE) as top:
            assert "\x1b" not in read_until(top.stdout, "hold_first")
            host.do("second", 1, MIB)
            read_until(top.stdout, "hold_second")
            host.kill()
            assert "has exited" in top.communicate()[1]
            assert top.returncode == 0


def test_top_watch_ends_quietly_on_an_interrupt():
    with puppet() as host, started(COMMAND, "top", "--watch", host.pid) as top:
        top.stdout.readline()
        top.send_signal(signal.SIGINT)
        assert top.wait() == 0


def test_top_watch_redraws_a_terminal_and_leaves_it_as_it_was():
    keyboard, terminal = pty.openpty()
    modes = termios.tcgetattr(terminal)
    with puppet() as host, open(keyboard) as screen:
        host.do("first", 1, MIB)
        with started(COMMAND, "top", "--watch", host.pid, "--interval", "1h", stdin=terminal,
                     stdout=terminal, preexec_fn=lambda: open(os.ttyname(0)).close()) as top:
            for key in (b" ", b"q"):
                read_until(screen, "\x1b[H\x1b[Jpuppet")
                read_until(screen, "hold_first")
                os.write(keyboard, key)
            assert top.wait() == 0
        assert termios.tcgetattr(terminal) == modes
    os.close(terminal)


def test_the_command_is_not_confused_by_being_profiled_itself():
    with puppet() as host:
        host.do("first", 10, 1000)
        assert flats(host.pid, env=profiled())["hold_first"] == 10_000
