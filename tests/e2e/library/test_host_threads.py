"""Threads that come and go, thread-local storage, signals and errno."""
import shutil

import pytest
from hazards import SURE, about, assert_all_freed, both_rates, build_plugin, compare, next_line
from pprof_file import Profile
from support import MIB, build_host, dumps_in, wait_for


@both_rates
def test_short_threads_with_late_destructors_leak_nothing(rate):
    result = compare(build_host("threads/short_threads.c"), rate=rate)
    profile = result.at_exit
    assert profile.total("alloc_space", leaf="allocate_round") == about(40000 * 4096, rate)
    assert profile.total("alloc_space", under="destroy_late") == about(30000 * 4096, rate)
    assert_all_freed(profile, "allocate_round")
    assert result.figure("growth_kib") - result.plain.figure("growth_kib") < 256


@both_rates
def test_the_loader_allocates_and_frees_dynamic_thread_local_storage(rate, tmp_path):
    plugin = build_plugin("threads/thread_local_plugin.c")
    copies = [shutil.copy(plugin, tmp_path / f"copy{number}.so") for number in range(30)]
    profile = compare(build_host("threads/dynamic_thread_locals.c"), *copies,
                      rate=rate).read("in_use")
    for kind, blocks in ("alloc_space", 60), ("inuse_space", 30):
        storage = profile.total(kind, under="touch_storage")
        assert storage - storage % MIB == about(blocks * MIB, rate)


@both_rates
def test_libc_allocates_while_it_holds_its_own_locks(rate):
    profile = compare(build_host("threads/allocate_under_libc_locks.c"), rate=rate).at_exit
    assert profile.total(leaf="hold") == SURE
    if rate == 1:
        for function in ("register_handlers", "ask_for_own_stack", "overflow_stack_cache",
                         "use_locale_and_time_zone", "use_streams_and_names"):
            assert profile.total("alloc_objects", under=function) > 0, function


@both_rates
@pytest.mark.parametrize("when", ["before", "after"])
def test_the_hosts_own_handler_gets_every_signal(rate, when):
    result = compare(build_host("threads/own_signal_handler.c"), when, rate=rate, warnings=1)
    assert result.dumped_on("signal") == []
    assert result.at_exit.total(leaf="hold") == SURE
    assert when == "after" or "HEAPTALLY_SIGNAL" in result.warnings[0]


@both_rates
def test_a_host_that_blocks_every_signal_gets_its_own_and_still_dumps(rate):
    result = compare(build_host("threads/wait_for_signals.c"), rate=rate)
    assert len(result.stdout.split()) > 50
    held = [profile.total(leaf="hold") for profile in result.dumped_on("signal")]
    assert sorted(held) == [SURE, 2 * SURE]


@both_rates
def test_a_storm_of_signals_coalesces_and_the_last_is_answered(rate):
    def await_last_dump(process, folder):
        assert next_line(process.stdout) == "sent\n"
        if folder.name == "profiled":
            wait_for(lambda: any(Profile(path).total(leaf="hold")
                                 for path in dumps_in(folder)[-2:]), "a dump with the last block")

    result = compare(build_host("threads/signal_storm.c"), rate=rate, converse=await_last_dump)
    assert len(dumps_in(result.folder)) < 5000


@both_rates
@pytest.mark.parametrize("settings", [{}, {"memory": "1M"}, {"ledger": "."}],
                         ids=["in_memory", "at_the_cap", "in_a_file"])
def test_errno_survives_free_and_every_success(rate, settings):
    result = compare(build_host("threads/keep_errno.c"), rate=rate, warnings=1,
                     malloc_conf="dirty_decay_ms:0,muzzy_decay_ms:0", **settings)
    assert result.figure("survived")
    assert result.at_exit.total(leaf="use_every_function") == 0
    assert result.at_exit.total("alloc_space") > 7 * SURE
