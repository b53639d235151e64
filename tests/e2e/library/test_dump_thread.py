"""The dump thread is there only when it is needed, and calls nothing that is not its own."""
import select
import signal
import subprocess

import pytest
from hazards import NO_TIMER, SURE, both_rates, compare, needs_root, next_line
from pprof_file import Profile
from support import (BUILD, TIME_LIMIT, TOOL_PREFIX, build_host, dump_by_signal, dumps_in, profiled,
                     run, started)


def blocks_in_signal_dumps(result):
    return [profile.total(leaf="hold") / SURE for profile in result.dumped_on("signal")]


def test_the_dump_code_imports_no_function():
    """A name here needs a definition in dump/runtime, or another way to do the job."""
    listed = run(TOOL_PREFIX + "nm", "--undefined-only", "--just-symbols",
                 BUILD / "dump/self/sealed_dump.o").stdout
    # On Arm the stack canary is a variable, and a constructor of libgcc's asks for the processor.
    harmless = {"_GLOBAL_OFFSET_TABLE_", "__stack_chk_guard", "__getauxval"}
    assert set(listed.split()) - harmless == {"ledger"}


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
def test_blocking_everything_leaves_a_thread_only_while_it_lasts(rate):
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


def sandboxed(how, ending, env):
    return started(build_host("processes/enter_sandbox.c"), how, ending, env=env,
                   stderr=subprocess.PIPE)


@pytest.mark.parametrize("how, ending", [("prctl", "return"), ("syscall", "return"),
                                         ("no_signal_calls", "return"), ("strict", "thread_exit")])
def test_a_host_that_sandboxes_itself_still_dumps(how, ending):
    with sandboxed(how, ending, profiled(at_exit=1)) as host:
        assert next_line(host.stdout) == "confined\n"
        assert Profile(dump_by_signal(host.pid)).total(leaf="hold") == SURE
        assert host.communicate(timeout=TIME_LIMIT) == ("", "")
        assert host.returncode == 7
    if how != "strict":
        assert Profile(dumps_in()[-1]).facts["reason"] == "exit"


def test_a_filter_for_all_threads_costs_the_dump_but_not_the_program():
    with sandboxed("all_threads", "return", profiled(at_exit=1)) as host:
        assert next_line(host.stdout) == "confined\n"
        host.send_signal(signal.SIGUSR2)
        assert "cannot write" in next_line(host.stderr)
        host.communicate(timeout=TIME_LIMIT)
        assert (host.returncode, dumps_in()) == (7, [])


@pytest.mark.parametrize("how, status", [("strict", -signal.SIGKILL), ("prctl", -signal.SIGSYS)])
def test_a_sandbox_still_kills_the_host_that_breaks_it(how, status):
    run(build_host("processes/enter_sandbox.c"), how, "violation", input="", status=status,
        env=profiled(at_exit=1))


def test_a_sandbox_that_forbids_the_calls_of_a_handler_leaves_fatal_signals_alone():
    with sandboxed("no_signal_calls", "return", profiled(at_exit=1)) as host:
        next_line(host.stdout)
        host.terminate()
        assert host.wait(TIME_LIMIT) == -signal.SIGTERM


def test_a_standing_thread_keeps_no_pipe_open():
    script = "echo ready; read go; exec >&-; read go"
    with started("sh", "-c", script, env=profiled(thread="always")) as host:
        next_line(host.stdout)
        dump_by_signal(host.pid)
        print(file=host.stdin, flush=True)
        assert select.select([host.stdout], [], [], TIME_LIMIT)[0] and host.stdout.read() == ""
        assert host.poll() is None
