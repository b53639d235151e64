"""The dump thread is there only when it is needed, and calls nothing that is not its own."""
import select
import signal

import pytest
from hazards import NO_TIMER, SURE, both_rates, compare, needs_root, next_line
from pprof_file import Profile
from support import (BUILD, TIME_LIMIT, TOOL_PREFIX, build_host, dump_by_signal, dumps_in, profiled,
                     run, started, wait_for)


def blocks_in_signal_dumps(result):
    return [profile.total(leaf="hold") / SURE for profile in result.dumped_on("signal")]


def test_the_dump_code_imports_no_function():
    """A name here needs a definition in dump/runtime, or another way to do the job."""
    listed = run(TOOL_PREFIX + "nm", "--undefined-only", "--just-symbols",
                 BUILD / "dump/self/sealed_dump.o").stdout
    # On Arm the stack canary is a variable, and a constructor of libgcc's asks for the processor.
    harmless = {"_GLOBAL_OFFSET_TABLE_", "__stack_chk_guard", "__getauxval"}
    assert set(listed.split()) - harmless == {"ledger", "__libc_single_threaded"}  # two variables


@both_rates
def test_a_program_with_one_thread_keeps_one_and_its_functions_are_not_called(rate):
    result = compare(build_host("processes/stay_single_threaded.c", "-rdynamic", "-fno-builtin"),
                     rate=rate, also=NO_TIMER)
    assert blocks_in_signal_dumps(result) == [1, 1, 1]


@pytest.mark.parametrize("thread", ["auto", "always"])
def test_a_signal_that_is_blocked_by_name_stays_pending(thread):
    result = compare(build_host("signals/block_signals.c"), "by_name", thread=thread)
    assert result.dumped_on("signal") == []


@both_rates
def test_a_program_that_blocks_everything_dumps_as_it_allocates(rate):
    result = compare(build_host("signals/block_signals.c"), "wholesale", rate=rate, also=NO_TIMER)
    assert blocks_in_signal_dumps(result) == [1] * 5


@both_rates
@pytest.mark.parametrize("thread", ["auto", "always"])
def test_a_signal_handler_may_change_ids(rate, thread):
    result = compare(build_host("signals/change_ids_in_handler.c"), rate=rate, thread=thread)
    assert set(blocks_in_signal_dumps(result)) == {1}


@needs_root
def test_a_standing_thread_does_not_stay_root(public_folder):
    result = compare(build_host("processes/drop_root_with_timer.c"), interval="1h",
                     parent=public_folder)
    assert {path.stat().st_uid for path in dumps_in(result.folder)} == {65534}


def waiting(*arguments, **settings):
    return started(build_host("signals/wait_with_all_blocked.c"), *arguments,
                   env=profiled(**settings))


@pytest.mark.parametrize("way, thread", [("sigwait", "auto"), ("sigwaitinfo", "auto"),
                                         ("sigtimedwait", "auto"), ("signalfd", "always")])
def test_an_idle_program_that_blocks_everything_dumps_and_goes_on_waiting(way, thread):
    with waiting(way, thread=thread) as host:
        assert int(next_line(host.stdout)) == (1 if thread == "auto" else 2)
        for _ in range(2):
            assert Profile(dump_by_signal(host.pid)).total(leaf="hold") == SURE
        host.send_signal(signal.SIGUSR1)
        wait_for(lambda: host.send_signal(signal.SIGUSR2) or host.poll() is not None, "the end")
        assert (host.stdout.read(), host.returncode) == ("USR1\n", 0)


def test_the_dump_signal_is_never_put_in_a_signalfd():
    with waiting("signalfd") as host:
        assert int(next_line(host.stdout)) == 1
        host.send_signal(signal.SIGUSR2)
        host.send_signal(signal.SIGUSR1)
        assert host.communicate(timeout=TIME_LIMIT)[0] == "USR1\n"


@pytest.mark.parametrize("way", ["sigwait", "signalfd"])
def test_a_program_that_waits_for_the_dump_signal_gets_it(way):
    with waiting(way, "for_ours_too") as host:
        next_line(host.stdout)
        host.send_signal(signal.SIGUSR2)
        assert (host.communicate(timeout=TIME_LIMIT)[0], dumps_in()) == ("USR2\n", [])


def test_a_shell_that_has_waited_for_a_job_has_no_thread_of_ours():
    script = "sleep .1 & wait; grep Threads /proc/$$/status; true"
    assert compare("dash", "-c", script, also=NO_TIMER).stdout.split() == ["Threads:", "1"]


def test_a_standing_thread_keeps_no_pipe_open():
    script = "echo ready; read go; exec >&-; read go"
    with started("sh", "-c", script, env=profiled(thread="always")) as host:
        next_line(host.stdout)
        dump_by_signal(host.pid)
        print(file=host.stdin, flush=True)
        assert select.select([host.stdout], [], [], TIME_LIMIT)[0] and host.stdout.read() == ""
        assert host.poll() is None
