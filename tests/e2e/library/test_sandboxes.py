"""The library stays inside the program's sandbox, and keeps nothing that the program gives up."""
import functools
import platform
import re
import signal
import subprocess

import pytest
from hazards import (IN_NAMESPACES, NO_TIMER, OTHER_SETTINGS, SURE, allowing, both_rates, compare,
                     needs_root, next_line, require_namespaces, stack_of)
from pprof_file import Profile
from support import (LIBRARY, TIME_LIMIT, build_host, dump_by_signal, dumps_in, profiled, run,
                     started)

NO_THREAD = [{}, {"rate": 1}, {"growth": "1M"}, {"ledger": "."}, {"peak": 1}, {"thread_names": 1}]
WITH_THREAD = [OTHER_SETTINGS, {"thread": "always"}, {"near_limit": "90%"}]


@functools.cache
def systemds_group(name):
    listed = run("systemd-analyze", "syscall-filter", name).stdout
    words = re.findall(r"^ +([@\w-]+)$", listed, re.M)
    return {call for word in words for call in (systemds_group(word) if word[0] == "@" else [word])}


def as_in_redis_unit():
    return (systemds_group("@system-service") - systemds_group("@privileged")
            - systemds_group("@resources"))


def assert_whole_dumps(forbidden, settings):
    result = compare(build_host("processes/exec_itself.c"), warnings=1, **settings,
                     launcher=allowing(as_in_redis_unit() - forbidden),
                     also=NO_TIMER if "clone3" in forbidden else {})
    assert all("nothing to watch" in warning for warning in result.warnings)
    for profile in *result.dumped_on("signal"), result.at_exit:
        assert stack_of(profile, "hold")[:2] == ("hold", "main")
        assert stack_of(profile, "hold")[-1] == "_start"
    assert result.dumped_on("signal")
    assert bool(result.dumped_on("growth")) == (settings.get("growth") == "1M")


@pytest.mark.parametrize("settings", NO_THREAD + WITH_THREAD, ids=str)
def test_every_setting_works_under_systemds_usual_filter(settings):
    assert_whole_dumps(set(), settings)


@pytest.mark.parametrize("settings", NO_THREAD, ids=str)
def test_under_a_filter_that_kills_for_any_new_task_the_program_dumps_itself(settings):
    assert_whole_dumps({"clone", "clone3", "fork", "vfork"}, settings)


@pytest.mark.parametrize("settings", WITH_THREAD, ids=str)
@pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere pthread_create needs clone")
def test_a_thread_that_was_asked_for_is_started_as_the_programs_own_would_be(settings):
    assert_whole_dumps({"clone"}, settings)


def sandboxed(how, ending, env):
    return started(build_host("processes/enter_sandbox.c"), how, ending, env=env,
                   stderr=subprocess.PIPE)


def threads_of(pid):
    return int(run("ps", "-o", "nlwp=", pid).stdout)


@pytest.mark.parametrize("how, ending", [("prctl", "return"), ("syscall", "return"),
                                         ("no_signal_calls", "return"), ("strict", "thread_exit")])
def test_a_thread_that_is_always_wanted_dumps_from_outside_the_sandbox(how, ending):
    with sandboxed(how, ending, profiled(at_exit=1, thread="always")) as host:
        assert next_line(host.stdout) == "confined\n"
        assert Profile(dump_by_signal(host.pid)).total(leaf="hold") == SURE
        assert host.communicate(timeout=TIME_LIMIT) == ("", "")
        assert host.returncode == 7
    if how != "strict":
        assert Profile(dumps_in()[-1]).facts["reason"] == "exit"


@pytest.mark.parametrize("how", ["prctl", "syscall", "all_threads", "no_signal_calls"])
def test_a_sandbox_that_forbids_files_costs_the_dump_and_gets_one_warning(how):
    with sandboxed(how, "return", profiled(at_exit=1)) as host:
        assert next_line(host.stdout) == "confined\n"
        assert threads_of(host.pid) == 1
        host.send_signal(signal.SIGUSR2)
        [warning] = host.communicate(timeout=TIME_LIMIT)[1].splitlines()
        assert "cannot write" in warning and f"heaptally dump {host.pid}" in warning
        assert (host.returncode, dumps_in()) == (7, [])


@pytest.mark.parametrize("how, status", [("strict", -signal.SIGKILL), ("prctl", -signal.SIGSYS)])
def test_a_sandbox_still_kills_the_program_that_breaks_it(how, status):
    run(build_host("processes/enter_sandbox.c"), how, "violation", input="", status=status,
        env=profiled(at_exit=1))


def test_a_sandbox_that_forbids_the_calls_of_a_handler_leaves_fatal_signals_alone():
    with sandboxed("no_signal_calls", "return", profiled(at_exit=1)) as host:
        next_line(host.stdout)
        host.terminate()
        assert host.wait(TIME_LIMIT) == -signal.SIGTERM


@needs_root
@pytest.mark.parametrize("what", ["user", "file_user", "capabilities", "capabilities_by_number",
                                  "bounding_set", "system_call", "descriptor"])
def test_the_timers_thread_gives_up_what_the_program_does(what):
    done = run(build_host("processes/give_up.c"), what, env=profiled(interval="1h"))
    assert (done.stdout, done.stderr) == ("2\n", "")


@needs_root
def test_the_timers_thread_ends_if_root_is_dropped_behind_libcs_back():
    done = run(build_host("processes/give_up.c"), "user_without_libc", env=profiled(interval="1h"))
    assert "heaptally dump" in done.stderr and done.stderr.count("\n") == 1


@needs_root
def test_the_timers_thread_is_inside_landlock():
    with started(build_host("processes/give_up.c"), "files", env=profiled(interval="1h"),
                 stderr=subprocess.PIPE) as host:
        if not host.stdout.readline() and host.wait() == 77:
            pytest.skip("this kernel has no Landlock")
        host.send_signal(signal.SIGUSR2)
        assert "Permission denied" in next_line(host.stderr) and dumps_in() == []


@both_rates
def test_a_child_with_its_parents_pid_is_not_taken_for_it(rate):
    require_namespaces()
    result = compare(build_host("processes/clone_as_process_1.c"), rate=rate, interval="1h",
                     launcher=[*IN_NAMESPACES, "--pid", "--fork"])
    assert result.at_exit.total(leaf="hold") == SURE


def test_bubblewrap_runs_with_a_timer():
    require_namespaces()
    done = run(*IN_NAMESPACES, "--pid", "--fork", "--mount-proc", "env", f"LD_PRELOAD={LIBRARY}",
               "HEAPTALLY_INTERVAL=1h", "bwrap", "--unshare-all", "--bind", "/", "/", "echo", "in")
    assert done.stdout == "in\n"
