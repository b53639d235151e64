"""The host's own mappings are followed exactly, and the hooks do it no harm."""
import re
import struct
from pathlib import Path

import pytest

from fixtures import ledger_records
from hazards import CUT, SURE, both_rates, build_plugin, compare
from pprof_file import Profile
from puppet import dumped, ledger_of
from support import LIBRARY, build_host, dumps_in, profiled, run, started

PAGE = 4096
KEPT = 400 * PAGE  # by map_everywhere.c
MAPPINGS = 11  # the kind of block


def joined(ranges):
    """Sorts ranges, which must not overlap, and joins those that touch."""
    result = []
    for start, end in sorted(ranges):
        assert not result or result[-1][1] <= start
        if result and result[-1][1] == start:
            start = result.pop()[0]
        result.append((start, end))
    return result


def recorded_ranges(pid):
    records = ledger_records(ledger_of(pid).read_bytes(), MAPPINGS)
    fields = (struct.unpack_from("<QQ24xQ", record) for record in records)
    return joined((start, start + size) for born, size, start in fields if born)


def kernel_ranges_and_resident(pid):
    areas = re.findall(r"^(\w+)-(\w+) .*shuffled.*\n(?:.*\n)*?Rss: +(\d+) kB",
                       Path(f"/proc/{pid}/smaps").read_text(), re.MULTILINE)
    return (joined((int(start, 16), int(end, 16)) for start, end, _ in areas),
            sum(int(kib) for _, _, kib in areas) * 1024)


@pytest.mark.parametrize("seed", range(3))
def test_the_ranges_are_those_of_the_kernel(seed):
    host = build_host("mappings/shuffle_ranges.c")
    with started(host, seed, env=profiled(ledger=".", memory="4M")) as process:
        for _ in process.stdout:
            ranges, resident = kernel_ranges_and_resident(process.pid)
            assert recorded_ranges(process.pid) == ranges != []
            profile = dumped(process.pid)
            assert profile.total("mapped_space") == sum(end - start for start, end in ranges)
            assert profile.total("mapped_resident") == resident
            print(file=process.stdin, flush=True)
        assert process.wait() == 0


@both_rates
@pytest.mark.parametrize("how", ["threads", "signals", "forks", "errors"])
def test_only_what_is_kept_is_left(how, rate):
    result = compare(build_host("mappings/map_everywhere.c"), how, rate=rate)
    profile = result.at_exit
    assert profile.total("mapped_space") == KEPT
    unwound = profile.total("mapped_space", leaf="keep_page")
    # A handler that finds its thread inside the sampler can take no stack.
    assert unwound + profile.total("mapped_space", leaf=CUT) * (how == "signals") == KEPT
    assert "warning.mapped_space" not in profile.facts
    if how == "forks":
        child = result.read("child.pprof")
        assert child.total("mapped_space", leaf="keep_page") == 392 * PAGE
        assert child.total("mapped_space", leaf="keep_page", inherited=1) == 391 * PAGE


def test_a_collector_maps_while_it_has_stopped_another_thread():
    result = compare(build_host("mappings/stop_the_world.c"))
    has_warning = "calls were missed" in " ".join(result.at_exit.comments)
    assert has_warning == bool(result.figure("is_caught"))


@pytest.mark.parametrize("is_first", [False, True], ids=["behind_us", "ahead_of_us"])
def test_another_library_still_sees_each_call(is_first):
    libraries = [LIBRARY, build_plugin("mappings/count_calls.c")][::-1 if is_first else 1]
    env = profiled(at_exit=1) | {"LD_PRELOAD": " ".join(map(str, libraries))}
    done = run(build_host("mappings/map_everywhere.c"), "errors", env=env)
    assert "801 maps, 400 unmaps" in done.stdout
    assert Profile(*dumps_in()).total("mapped_space") == KEPT + PAGE


def test_the_setting_turns_them_off():
    profile = compare(build_host("mappings/map_everywhere.c"), "errors", mappings=0).at_exit
    assert not [kind for kind in profile.types if kind.startswith("mapped")]


def test_a_full_ledger_says_how_much_is_missing():
    script = "import mmap; kept = [mmap.mmap(-1, 4096) for _ in range(15000)]; " \
             "import ctypes; ctypes.CDLL(None).heaptally_dump(b'full.pprof')"
    run("/usr/bin/python3", "-c", script, env=profiled(memory="1M"))
    profile = Profile("full.pprof")
    missing = int(re.search(r"up to (\d+) MiB", " ".join(profile.comments))[1]) << 20
    recorded = profile.total("mapped_space")
    assert 0 < recorded < 15000 * PAGE < recorded + missing


def test_calls_that_are_bound_straight_to_libc_are_seen():
    profile = compare(build_host("mappings/map_through_libc.c")).at_exit
    assert profile.total("mapped_space") == 4 * SURE
    assert profile.total("mapped_space", leaf="swap_mappings") == 4 * SURE
