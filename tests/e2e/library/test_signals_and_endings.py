"""The host does not see our handlers, and gets its dump at exit however it ends."""
import re
import resource
import signal
from pathlib import Path

import pytest
from hazards import (IN_NAMESPACES, NO_TIMER, SURE, both_rates, compare, next_line,
                     require_namespaces)
from pprof_file import Profile
from support import (LIBRARY, PYTHON, TIME_LIMIT, build_host, dumps_in, environment, profiled, run,
                     started, wait_for)


def no_core():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def end_by(way, **settings):
    return run(build_host("signals/end_somehow.c"), way, status=None, preexec_fn=no_core,
               env=profiled(**settings) if settings else environment())


def assert_one_last_dump(ending):
    [profile] = map(Profile, dumps_in())
    assert (profile.facts["reason"], profile.facts["ending"]) == ("exit", ending)
    assert profile.total(leaf="hold") == SURE


@pytest.mark.parametrize("at_exit", [0, 1])
def test_held_signals_read_as_default_and_come_back_when_reset(at_exit):
    result = compare(build_host("signals/inspect_handlers.c"), at_exit=at_exit)
    assert "unknown" not in result.stdout and result.stdout.endswith("9 handled\n")
    assert len(result.dumped_on("signal")) == 10


def test_python_saves_and_restores_a_handler_and_is_interrupted_as_usual():
    script = """if True:
        import os, signal
        for number in signal.SIGUSR2, signal.SIGTERM:
            print(signal.signal(number, signal.signal(number, print)))
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            print("interrupted")"""
    assert compare(PYTHON, "-c", script).stdout.endswith("interrupted\n")


@both_rates
def test_a_tiny_signal_stack_is_not_used(rate):
    result = compare(build_host("signals/tiny_signal_stack.c"), rate=rate)
    assert len(result.dumped_on("signal")) == 2
    run(build_host("signals/tiny_signal_stack.c"), "die", env=profiled(at_exit=1, rate=rate),
        status=-signal.SIGTERM)
    assert Profile(dumps_in()[-1]).facts["ending"] == "SIGTERM"


@both_rates
@pytest.mark.parametrize("way, ending", [
    ("_exit", "exit"), ("_Exit", "exit"), ("quick_exit", "exit"),
    ("exit_group", "exit"), ("crash_in_a_hole", "SIGSEGV"),
    ("abort", "SIGABRT"), ("assert", "SIGABRT"), ("abort_with_handler", "SIGABRT"),
    ("crash", "SIGSEGV"), ("crash_with_handler", "SIGSEGV"), ("crash_in_thread", "SIGSEGV"),
    ("crash_with_one_shot_handler", "SIGSEGV"), ("crash_inside_free", "SIGSEGV"), ("trap", None),
    ("sigsuspend", "SIGTERM"), ("pipe", "SIGPIPE"), ("realtime", "SIGRTMIN+12")])
def test_each_ending_gets_its_dump_and_stays_the_same(way, ending, rate):
    plain, done = end_by(way), end_by(way, at_exit=1, rate=rate)
    assert (done.returncode, done.stdout, done.stderr) == (plain.returncode, plain.stdout,
                                                           plain.stderr)
    assert_one_last_dump(ending or signal.Signals(-plain.returncode).name)


def test_both_halves_of_a_daemon_dump():
    assert end_by("daemon", at_exit=1).returncode == 0
    assert [Profile(path).total(leaf="hold") for path in dumps_in()] == [SURE, SURE]


def test_the_program_has_an_exit_of_its_own():
    assert compare(build_host("signals/own_exit.c")).at_exit.total(leaf="hold") == SURE


def test_another_thread_cannot_exit_while_the_program_is_dying():
    assert end_by("kill_and_exit", at_exit=1).returncode == -signal.SIGTERM
    assert len(dumps_in()) == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_a_signal_from_outside_gets_one_dump_however_often_it_comes(number):
    def prepare():
        no_core()
        signal.signal(number, signal.SIG_DFL)

    with started(build_host("signals/end_somehow.c"), "wait", env=profiled(at_exit=1),
                 preexec_fn=prepare) as host:
        next_line(host.stdout)
        wait_for(lambda: host.send_signal(number) or host.poll() is not None, "the end")
        assert host.returncode == -number
    assert_one_last_dump(number.name)


def test_the_peak_is_written_at_a_crash():
    end_by("crash", peak=1)
    assert "peak" in Profile(dumps_in()[0]).facts


def test_the_signal_that_kills_shows_the_fault_and_its_instruction():
    show = ["-ex", "print $pc", "-ex", "print $_siginfo._sifields._sigfault.si_addr"]
    # gdb fails if the process dies while it is still resuming the other threads.
    die_alone = ["-ex", "set scheduler-locking on", "-ex", "continue"]
    shown = run("gdb", "-batch", "-ex", f"set environment LD_PRELOAD={LIBRARY}", "-ex",
                "set environment HEAPTALLY_AT_EXIT=1", "-ex", "set startup-with-shell off",
                "-ex", "run", *show, "-ex", "continue", *show, *die_alone,
                "--args", build_host("signals/end_somehow.c"), "crash", preexec_fn=no_core).stdout
    first_pc, first_address, *second = re.findall(r"^\$\d = (.*)", shown, re.MULTILINE)
    assert second == [first_pc, first_address]
    assert "<crash" in first_pc and first_address.endswith("0x18")
    assert "terminated with signal SIGSEGV" in shown
    assert_one_last_dump("SIGSEGV")


@pytest.mark.parametrize("way", ["return", "exit_from_thread"])
def test_a_dump_says_whether_exit_had_begun(way):
    assert end_by(way, at_exit=1).returncode == 0
    facts = [Profile(path).facts for path in dumps_in()]
    assert [(each["reason"], each.get("ending")) for each in facts] == [
        ("signal", None), ("signal", "exit"), ("exit", "exit")]


def caught_signals(pid):
    [mask] = re.findall(r"SigCgt:\s*(\w+)", Path(f"/proc/{pid}/status").read_text())
    return {number for number in range(1, 65) if int(mask, 16) >> (number - 1) & 1}


@pytest.mark.parametrize("settings", [{}, {"at_exit": 1, "exit_pid": 1}])
def test_no_fatal_signal_is_held_unless_a_dump_at_exit_is_wanted(settings):
    with started(build_host("signals/end_somehow.c"), "wait", env=profiled(**settings)) as host:
        next_line(host.stdout)
        assert caught_signals(host.pid) == {signal.SIGUSR2}


def test_a_signal_that_was_inherited_as_ignored_stays_so():
    with started(build_host("signals/end_somehow.c"), "wait", env=profiled(at_exit=1),
                 preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as host:
        next_line(host.stdout)
        host.send_signal(signal.SIGHUP)
        host.communicate(timeout=TIME_LIMIT)
        assert host.returncode == 0
    assert_one_last_dump("exit")


@pytest.mark.parametrize("way, status, ending", [("realtime", 0, "exit"),
                                                 ("crash", -signal.SIGSEGV, "SIGSEGV")])
def test_process_1_ignores_signals_as_ever_and_dumps_at_a_crash(way, status, ending):
    require_namespaces()
    run(*IN_NAMESPACES, "--pid", "--fork", "env", f"LD_PRELOAD={LIBRARY}", "HEAPTALLY_AT_EXIT=1",
        build_host("signals/end_somehow.c"), way, status=status, preexec_fn=no_core)
    assert_one_last_dump(ending)


def test_a_forked_child_dumps_at__exit_and_at_a_fatal_signal():
    script = """if True:
        import os, signal
        for end in lambda: os._exit(0), lambda: signal.raise_signal(signal.SIGTERM):
            if os.fork() == 0:
                end()
            print(os.wait()[1])"""
    result = compare(PYTHON, "-u", "-c", script, also=NO_TIMER)  # Python warns of any thread
    assert [profile.facts["ending"] for profile in result.profiles] == ["exit", "SIGTERM", "exit"]


def test_our_fork_handlers_outlast_the_destructors():
    """Taking them off glibc's list would also abort a fork that another thread was in."""
    result = compare(build_host("processes/fork_after_destructors.c"))
    assert result.read("child").total(leaf="hold") == SURE
