"""The loader's locks, its order of start-up, and hosts that bring libraries of their own."""
import re
from pathlib import Path

import pytest
from hazards import (CUT, SURE, about, assert_all_freed, both_rates, build_plugin,
                     build_twin_plugins, compare, stack_of)
from pprof_file import Profile
from support import JEMALLOC, LIBRARY, build_host, environment, heaptally, profiled, run


@both_rates
def test_threads_allocate_while_others_load_and_unload(rate):
    host = build_host("loader/allocate_during_dlopen.c")
    profile = compare(host, *build_twin_plugins(), rate=rate).at_exit
    for leaf in "first_allocator", "other_allocator":
        assert profile.total("alloc_space", leaf=leaf, under="load_and_unload") == 200 * SURE
        assert_all_freed(profile, leaf)
    assert_all_freed(profile, "churn")


@both_rates
def test_a_phdr_callback_allocates_while_another_thread_is_sampled(rate):
    host = build_host("loader/allocate_in_phdr_callback.c")
    result = compare(host, build_plugin(), rate=rate)
    assert stack_of(result.at_exit, "visit_module")[:2] == ("hold", "visit_module")
    assert "main" in stack_of(result.at_exit, "visit_module")
    assert result.read("meanwhile").total(leaf="plugin_allocator", under="be_sampled") == SURE


@both_rates
def test_the_hosts_own_mmap_open_and_dl_iterate_phdr_allocate(rate):
    host = build_host("loader/interpose_libc.c", "-rdynamic")
    profile = compare(host, build_plugin(), rate=rate).at_exit
    assert profile.total(leaf="hold", under="main") == SURE
    assert profile.total(leaf="plugin_allocator", under="main") == SURE
    assert profile.total(leaf="trace_call") == 0


@both_rates
def test_an_earlier_constructor_allocates_forks_and_starts_a_thread(rate):
    host = build_host("loader/free_early_memory.c", build_plugin("loader/early_library.c"))
    result = compare(host, rate=rate)
    before = result.read("before")
    assert before.total(leaf="allocate_early") == 2 * SURE
    assert before.total(leaf="hold", under="early_thread") == SURE
    for sample in before.samples:
        if sample.stack[0] == "allocate_early":
            assert {"start_early", "early_thread", CUT} & set(sample.stack)
    assert_all_freed(result.at_exit, "allocate_early")
    assert_all_freed(result.at_exit, "hold")


@both_rates
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_plugins_at_one_address_keep_their_own_names_and_stacks(rate, build_id):
    plugins = build_twin_plugins(f"-Wl,--build-id={build_id}")
    result = compare(build_host("loader/swap_plugins.c"), *plugins, rate=rate)
    assert result.figure("reuses") > 0
    for leaf in "first_allocator", "other_allocator":
        assert result.at_exit.total(leaf=leaf) == 5 * SURE
        assert stack_of(result.at_exit, leaf)[:4] == (leaf, "plugin_allocate", "use_plugin", "main")


@both_rates
@pytest.mark.parametrize("linking", ["-static", "-static-pie"])
def test_a_static_program_runs_and_the_user_is_told(rate, linking):
    host = build_host("loader/hold_one_block.c", linking)
    assert compare(host, rate=rate).profiles == []
    done = heaptally("run", "--rate", rate, "--", host)
    assert done.stdout == "done\n" and "static" in done.stderr


@both_rates
def test_a_program_with_its_own_malloc_runs_and_the_user_is_told(rate):
    result = compare(build_host("loader/own_malloc.c"), rate=rate, warnings=1)
    assert "malloc" in result.warnings[0]
    assert len(result.profiles) == 2
    for profile in result.profiles:
        assert profile.total(leaf="hold") == 0
        assert any("malloc" in warning for warning in profile.warnings)


def test_a_private_allocator_runs_and_the_user_is_told():
    profile = compare(build_host("loader/private_allocator.c")).at_exit
    assert profile.total() < SURE
    assert any("allocator" in warning for warning in profile.warnings)


@both_rates
def test_loading_the_profiler_late_does_no_harm(rate):
    done = run(build_host("loader/load_profiler_late.c"), LIBRARY,
               env=environment(HEAPTALLY_RATE=rate))
    assert done.stdout == "done\n"
    [message] = done.stderr.splitlines()
    assert "static TLS" in message or message.startswith("heaptally: ")


@both_rates
def test_sdallocx_and_nallocx_work_on_mallocs_memory(rate):
    profile = compare(build_host("loader/probe_for_jemalloc.c"), rate=rate,
                      baseline=JEMALLOC).at_exit
    assert_all_freed(profile, "allocate_for_sized_free")
    assert profile.total(leaf="hold") == SURE


@both_rates
def test_the_host_links_the_libraries_that_the_profiler_uses(rate):
    host = build_host("loader/link_same_libraries.c", "-ljemalloc", "-lz", "-lprotobuf-c",
                      "-lunwind")
    profile = compare(host, rate=rate).at_exit
    assert stack_of(profile, "hold")[:3] == ("hold", "use_jemalloc", "main")
    assert profile.total(under="use_jemalloc") == 2 * SURE
    assert profile.total("alloc_space", leaf="use_jemalloc") == 2 * SURE
    assert profile.total(under="use_zlib") == 0


@both_rates
@pytest.mark.parametrize("has_early_thread", [False, True], ids=["one_thread", "early_thread"])
def test_the_hosts_libunwind_is_left_no_descriptor_numbers_of_ours(rate, has_early_thread):
    early = [build_plugin("loader/early_library.c")] * has_early_thread
    host = build_host("loader/unwind_with_checks.c", "-Wl,--no-as-needed", *early,
                      "-lunwind-generic", "-lunwind")
    assert stack_of(compare(host, rate=rate).at_exit, "main")[:2] == ("hold", "main")


@both_rates
def test_the_host_exports_names_that_those_libraries_use(rate):
    host = build_host("loader/export_clashing_names.c", "-rdynamic")
    profile = compare(host, rate=rate).at_exit
    assert stack_of(profile, "hold")[:2] == ("hold", "main")
    assert int(profile.facts["memory.held"]) >= SURE


def test_ten_times_the_plugins_take_ten_times_the_instructions():
    def own_instructions(count):
        run("valgrind", "--tool=callgrind", "--callgrind-out-file=counts",
            "--toggle-collect=rule_cache_learn", "--toggle-collect=rule_cache_forget",
            build_host("loader/many_plugins.c"), build_plugin(), count, 1, env=profiled(seed=1))
        return int(re.search(r"^summary: (\d+)", Path("counts").read_text(), re.MULTILINE)[1])
    assert 0 < own_instructions(400) < 11 * own_instructions(40)


def test_a_plugin_that_comes_back_adds_nothing_to_the_ledger():
    sizes = []
    for rounds in 2, 20:
        # A plugin at a new address is a new module, so both runs need the same addresses.
        run("setarch", "-R", build_host("loader/many_plugins.c"), build_plugin(), 100, rounds,
            env=profiled(rate=1, at_exit=1, out="dump.pb.gz", lifetimes=0))  # which vary by chance
        profile = Profile("dump.pb.gz")
        assert profile.total("alloc_space", under="use_plugin") >= 100 * rounds * SURE
        sizes.append(profile.facts["ledger_bytes"])
    assert sizes[0] == sizes[1]


@both_rates
def test_a_library_keeps_its_own_variables_that_have_the_names_of_libcs_functions(rate):
    library = build_plugin("loader/clashing_variables.c")
    result = compare(build_host("loader/use_clashing_variables.c", library), rate=rate)
    assert result.stdout == "24 1\n"
    assert result.at_exit.total(leaf="main") == about(100 * 100000, rate)


@both_rates
@pytest.mark.parametrize("order", [1, -1], ids=["ours_first", "ours_last"])
def test_libfaketime_works_beside_us(rate, order):
    [faketime] = Path("/usr/lib").glob("*/faketime/libfaketime.so.1")
    preload = " ".join([str(LIBRARY), str(faketime)][::order])
    env = profiled(rate=rate, at_exit=1) | {"LD_PRELOAD": preload,
                                            "FAKETIME": "@2001-02-03 04:05:06"}
    assert run("date", "+%F", env=env).stdout == "2001-02-03\n"
