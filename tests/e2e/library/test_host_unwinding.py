"""Stacks that are hard to walk, and moments at which it is hard to walk them."""
import platform
import signal
from pathlib import Path

import pytest
from hazards import (CUT, SURE, about, assert_all_freed, both_rates, build_plugin, compare,
                     stack_of)
from puppet import dumped
from support import (JEMALLOC, KIB, LIBRARY, MIB, OWN_LIBRARY, build_host, dumps_in, heaptally,
                     profiled, run)


@both_rates
def test_a_c_host_loads_cpp_that_throws_exits_and_is_cancelled(rate):
    result = compare(build_host("unwinding/load_throwing_plugin.c"),
                     build_plugin("unwinding/throwing_plugin.cc"), rate=rate)
    assert result.stdout.count("destructor ran") == 3 and "from libc.so.6" in result.stdout
    profile = result.at_exit
    leaf, catcher, caller = stack_of(profile, "hold")[:3]
    assert (leaf, catcher.removesuffix(".cold"), caller) == ("hold", "throw_and_catch", "main")
    for function in "end_by_exit", "end_by_cancel":
        assert profile.total("alloc_space", leaf="hold", under=function) == SURE
    assert profile.total(leaf="hold") == SURE


@both_rates
@pytest.mark.parametrize("settings", [{}, {"ledger": "."}], ids=["in_memory", "in_a_file"])
def test_malloc_and_fork_are_not_cancellation_points(rate, settings):
    host = build_host("unwinding/allocate_while_cancelled.c")
    result = compare(host, build_plugin(), rate=rate, **settings)
    assert result.stdout == "the child left with 7\n"
    assert result.at_exit.total(leaf="plugin_allocator") == SURE
    assert_all_freed(result.at_exit, "hold")


@both_rates
def test_generated_code_with_a_rubbish_frame_pointer_gives_a_marked_stack(rate):
    result = compare(build_host("unwinding/generated_code.c"), rate=rate)
    samples = [sample for sample in result.at_exit.samples if sample.values["inuse_space"] >= SURE]
    assert sum(sample.values["inuse_space"] for sample in samples) == int(result.stdout) * SURE
    assert len({sample.addresses[0] for sample in samples}) == 1
    for sample in samples:
        assert sample.stack[-1] == CUT and len(sample.stack) <= 3
        assert not {"main", "call_with_rubbish"} & set(sample.stack)


@both_rates
def test_fibers_signal_stacks_and_the_smallest_thread_give_whole_stacks(rate):
    profile = compare(build_host("unwinding/small_stacks.c"), rate=rate).at_exit
    assert profile.total(leaf="hold", under="on_fiber") == 3 * SURE
    for function in "on_fiber", "on_signal_stack", "on_smallest_thread":
        stack = stack_of(profile, function)
        assert stack[:2] == ("hold", function) and CUT not in stack
    assert {"raise_signal", "main"} <= set(stack_of(profile, "on_signal_stack"))


@both_rates
@pytest.mark.parametrize("library", [LIBRARY, OWN_LIBRARY], ids=["jemalloc", "own"])
@pytest.mark.skipif(platform.machine() != "x86_64", reason="only there can a program step itself")
def test_a_handler_allocates_after_every_instruction_of_the_profiler(rate, library):
    host = build_host("unwinding/allocate_in_signal_handler.c", "-Wl,-z,now")
    result = compare(host, rate=rate, malloc_conf="tcache:false,dirty_decay_ms:-1",
                     baseline=JEMALLOC, library=library)
    profile = result.at_exit
    assert result.figure("mallocs_stepped") == 4 and result.figure("steps") > 100
    assert profile.total(leaf="hold") == SURE
    assert_all_freed(profile, "allocate_old_blocks")
    assert profile.total(leaf="on_step") == 0
    if rate == 1:
        assert profile.total(leaf="allocate_in_steps") == 3 * 300
        is_complete = profile.total("alloc_objects", leaf="on_step") == result.figure("steps")
        assert is_complete or any("handler" in warning for warning in profile.warnings)


@both_rates
def test_deep_recursion_gives_a_cut_stack(rate):
    stack = stack_of(compare(build_host("unwinding/recurse_deeply.c"), rate=rate).at_exit, "hold")
    assert stack == ("hold", *["descend"] * 127, CUT)


@both_rates
@pytest.mark.parametrize("kind", ["stacks", "labels", "blocks"])
def test_memory_stays_under_the_cap_and_reports_say_what_was_lost(rate, kind):
    count, cap = 1 << 21, MIB
    result = compare(build_host("unwinding/outgrow_the_cap.c"), kind, rate=rate, memory=cap,
                     warnings=1)
    profile = result.at_exit
    jemallocs_own_drift = 256 * KIB
    assert (result.figure("growth_kib") - result.plain.figure("growth_kib")) * KIB <= (
        cap + jemallocs_own_drift)
    assert int(profile.facts["ledger_bytes"]) <= cap

    if kind == "stacks":
        named, overflow = (profile.total("alloc_space", leaf=leaf)
                           for leaf in ("branch", "[overflow]"))
        assert named > 0 and overflow > 0
        # The program's last few allocations, such as its output buffer, overflow too.
        assert named + overflow == pytest.approx(count * 8192, rel=1e-5 if rate == 1 else 0.04)
    elif kind == "labels":
        assert profile.total("alloc_space", leaf="serve_request") == about(count * 8192, rate)
    elif rate == 1:
        followed = profile.total("inuse_objects", leaf="keep_block")
        assert 0 < followed < count <= followed + int(profile.facts["samples_dropped"])
    else:
        assert profile.total(leaf="keep_block") == about(count * 8, rate)
        assert not profile.warnings
        return

    [path] = dumps_in(result.folder)
    assert profile.warnings
    for command in ["top", path], ["diff", path, path], ["tags", path]:
        done = heaptally(*command)
        assert all(warning in done.stdout + done.stderr for warning in profile.warnings), command


@both_rates
@pytest.mark.parametrize("thread", ["main", "thread"])
@pytest.mark.parametrize("way", ["unmap", "protect"])
def test_a_walk_that_strays_off_a_switched_stack_trusts_no_earlier_walk(rate, way, thread):
    profile = compare(build_host("unwinding/switch_stacks.c"), way, thread, rate=rate).at_exit
    assert stack_of(profile, "work") == ("hold", "work", "call_on_stack", CUT)


@pytest.mark.parametrize("stack", [[], ["fiber"]], ids=["own", "fiber"])
def test_a_guess_never_reads_a_page_that_another_thread_may_protect(stack):
    profile = compare(build_host("unwinding/protect_beside_stack.c"), *stack, rate=1).at_exit
    assert profile.total("alloc_objects", leaf="allocate_with_frame_pointer") == 100000


def test_a_stack_is_probed_only_once():
    run(build_host("unwinding/probe_own_stack.c"), env=profiled(ledger="."), status=-signal.SIGKILL)
    assert dumped(*Path().glob("*.ledger")).total(under="allocate_twice") == 6 * SURE
