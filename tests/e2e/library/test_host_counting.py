"""Patterns of allocation that make a profiler count wrongly."""
import pytest
from hazards import DEFAULT_RATE, SURE, about, assert_all_freed, both_rates, build_plugin, compare
from support import JEMALLOC, KIB, MIB, build_host, heaptally_json


@both_rates
def test_an_address_that_passes_to_another_thread_is_no_leak(rate):
    profile = compare(build_host("counting/reuse_addresses.c"), rate=rate,
                      malloc_conf="narenas:1,tcache:false").at_exit
    assert_all_freed(profile, "pass_addresses_on")
    assert profile.total("alloc_space", leaf="pass_addresses_on") == about(
        4 * 20000 * (96 * KIB + 64), rate)
    assert profile.total(leaf="hold") == 4 * SURE


@both_rates
def test_mixed_and_alternating_sizes_are_estimated_fairly(rate):
    profile = compare(build_host("counting/mix_sizes.c"), rate=rate).at_exit
    small_count, turns = (4 << 20) - 4, 20000
    assert profile.total("alloc_space", leaf="allocate_any_size") - 4 * SURE == about(
        16 * small_count, rate)
    assert 16 * (profile.total("alloc_objects", leaf="allocate_any_size") - 4) == about(
        16 * small_count, rate)
    for leaf, size in ("take_short_turn", 32 * KIB), ("take_long_turn", DEFAULT_RATE - 32 * KIB):
        assert profile.total("alloc_space", leaf=leaf) == about(turns * size, rate)
        assert size * profile.total("alloc_objects", leaf=leaf) == about(turns * size, rate)


@both_rates
def test_odd_requests_get_glibcs_answers_and_failures_count_nothing(rate):
    profile = compare(build_host("counting/odd_requests.c"), rate=rate).at_exit
    for function in "ask_the_impossible", "fail_to_grow":
        assert profile.total("alloc_objects", under=function) == 0
    assert profile.total(leaf="hold", under="survive_failures") == SURE
    assert profile.total(under="free_after_failures") == profile.total(under="free_by_realloc") == 0
    assert profile.total(leaf="shrink_in_place") == SURE
    assert profile.total(leaf="ask_for_nothing") == 0
    if rate == 1:
        assert profile.total("inuse_objects", leaf="ask_for_nothing") == 3


@both_rates
@pytest.mark.parametrize("place", ["program", "plugin"])
def test_a_failing_new_runs_the_handler_and_throws(rate, place):
    source = "counting/failing_new.cc"
    argv = [build_host(source)] if place == "program" else [
        build_host("counting/call_plugin.c"), build_plugin(source), "fail_in_every_form"]
    result = compare(*argv, rate=rate)
    assert "bad_alloc after 3 calls" in result.stdout and "null after 1 calls" in result.stdout
    assert result.at_exit.total(leaf="fail_in_every_form") == SURE
    assert result.at_exit.total("alloc_space") < 2 * SURE


def assert_only_the_leak_grew(before, after):
    rows = {row["name"]: row for row in heaptally_json("diff", before, after, "-n", 0)["rows"]}
    assert rows["leak"]["delta"] == about(64 * MIB, 64 * KIB) and rows["leak"]["significant"]
    return rows.get("stay_steady", {"delta": 0})["delta"]


@both_rates
def test_two_dumps_at_different_rates_diff_correctly(rate):
    folder = compare(build_host("counting/grow_between_dumps.c"), "leak", rate=rate).folder
    assert assert_only_the_leak_grew(folder / "first", folder / "second") == 0


@both_rates
def test_two_runs_at_different_addresses_diff_correctly(rate, tmp_path):
    runs = []
    for name, linking, arguments in ("old", "-no-pie", []), ("new", "-pie", ["leak"]):
        (tmp_path / name).mkdir()
        runs.append(compare(build_host("counting/grow_between_dumps.c", linking), *arguments,
                            rate=rate, parent=tmp_path / name))
    assert runs[0].at_exit.mappings[0].start != runs[1].at_exit.mappings[0].start
    steady_change = assert_only_the_leak_grew(*(each.folder / "second" for each in runs))
    assert 512 * MIB + steady_change == about(512 * MIB, rate)


@pytest.mark.parametrize("way", [[], ["by-mib"]])
@pytest.mark.parametrize("command, warnings", [("reset", 1), ("destroy", 1), ("purge", 0)])
def test_a_profile_says_that_an_arena_was_discarded(command, warnings, way):
    profile = compare(build_host("counting/discard_arena.c"), command, *way,
                      baseline=JEMALLOC).at_exit
    assert sum("arena" in warning for warning in profile.warnings) == warnings
