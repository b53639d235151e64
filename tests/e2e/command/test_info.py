"""heaptally info, and the account of resident memory."""
import contextlib
import re
from pathlib import Path

import pytest

from pprof_builder import Builder
from pprof_file import Profile
from puppet import core_of
from support import (KIB, LIBRARY, MIB, PYTHON, build_host, dump_by_signal, heaptally,
                     heaptally_json, profiled, run, started)

WASTE = 200 * MIB
PRIVATE_ALLOCATOR = "never came from malloc"
NOT_ON_THIS_KERNEL = 77
NO_DECAY = "dirty_decay_ms:-1"  # so that jemalloc keeps its free pages however long a test takes


@contextlib.contextmanager
def wasting(way, *arguments, launcher=(), options=NO_DECAY, **settings):
    Path("mapped").write_bytes(b"x" * MIB)
    env = profiled(seed=1, **settings) | {"MALLOC_CONF": options}
    with started(*launcher, build_host("waste.c"), way, *arguments, env=env) as process:
        line = process.stdout.readline()
        if not line and process.wait() == NOT_ON_THIS_KERNEL:
            pytest.skip(f"this kernel cannot make {way}")
        assert line == "done\n"
        yield process


def memory_of(source):
    memory = heaptally_json("info", source)["memory"]
    assert sum(memory["lines"].values()) == memory["total"]
    return memory


def growth(after="after.pb.gz"):
    """How each line grew. The live line is taken net of what was never touched."""
    before = memory_of("before.pb.gz")["lines"]
    lines = {key: size - before[key] for key, size in memory_of(after)["lines"].items()}
    lines["live"] += lines.pop("untouched")
    return lines


def check_growth(lines, **expected):
    assert lines == pytest.approx(dict.fromkeys(lines, 0) | expected, abs=WASTE / 10)


def has_note(memory, words):
    return any(words in note for note in memory["notes"])


@pytest.mark.parametrize("way, expected", [
    *((line, {line: WASTE}) for line in ["live", "slab_free", "unreturned", "metadata", "stacks",
                                         "files", "shared", "mappings", "other_anonymous"]),
    ("rounding", {"rounding": WASTE, "live": WASTE * 17 / 15}),
    ("alignment", {"rounding": WASTE}),
    ("large_objects", {"live": WASTE}),
    ("freed_untouched", {}),
    ("untouched", {"other_anonymous": WASTE}),
])
def test_waste_shows_in_its_own_line(way, expected):
    with wasting(way):
        check_growth(growth(), **expected)
    assert has_note(memory_of("after.pb.gz"), PRIVATE_ALLOCATOR) == bool(
        {"mappings", "other_anonymous"} & expected.keys())


def test_the_profilers_own_waste():
    with wasting("heaptally", rate=1, memory="1G"):
        check_growth(growth(), heaptally=WASTE, live=WASTE / 6)


def test_a_dump_leaves_no_memory_behind():
    with wasting("earlier_dump", rate=1):
        lines = growth()
    assert abs(lines["unreturned"]) + abs(lines["other_anonymous"]) < 2 * MIB


def test_a_scattered_heap_is_not_charged_for_whole_leaves_of_the_page_map():
    script = """if True:
        import mmap, sys
        kept = [(mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE, prot=0), b"x" * (48 << 20))
                for _ in range(4)]
        print(flush=True)
        sys.stdin.read()"""
    with started(PYTHON, "-c", script, env=profiled()) as process:
        process.stdout.readline()
        lines = memory_of(process.pid)["lines"]
    assert lines["metadata"] < MIB and lines["unplaced"] == 0


def test_thread_caches_count_only_as_far_as_they_are_resident():
    with wasting("idle_threads"):
        memory = memory_of("after.pb.gz")
    assert memory["lines"]["thread_caches"] < int(Profile("after.pb.gz").facts["memory.cached"]) / 2
    assert memory["lines"]["unplaced"] == 0 and has_note(memory, "upper bound")


def test_a_sandbox_that_forbids_mincore():
    with wasting("untouched", "sandboxed"):
        check_growth(growth(), other_anonymous=WASTE)


@pytest.mark.parametrize("way, expected", [("untouched", "other_anonymous"), ("live", "live")])
def test_a_process_that_cannot_open_its_own_pagemap(way, expected):
    with wasting(way, "undumpable"):
        check_growth(growth(), **{expected: WASTE})


def test_stacks_whose_guards_are_marked_in_the_page_tables():
    with wasting("marked_stacks") as process:
        check_growth(growth(), stacks=WASTE)
        check_growth(growth(process.pid), stacks=WASTE)


def test_a_mapping_that_an_older_kernel_merges_with_a_stack():
    with wasting("merged_stack", launcher=["setarch", "--uname-2.6"]):
        check_growth(growth(), other_anonymous=WASTE)


@pytest.mark.parametrize("way, line", [("large_objects", "live"), ("stacks", "stacks"),
                                       ("slab_free", "slab_free"), ("unreturned", "unreturned"),
                                       ("other_anonymous", "other_anonymous")])
def test_a_process_from_outside(way, line):
    with wasting(way) as process:
        memory = memory_of(process.pid)
        status = Path(f"/proc/{process.pid}/status").read_text()
        check_growth(growth(process.pid), **{line: WASTE})
    assert memory["total"] == pytest.approx(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * KIB,
                                            abs=MIB)
    assert has_note(memory, PRIVATE_ALLOCATOR) == (way == "other_anonymous")


@pytest.mark.parametrize("options", ["tcache:false", "cache_oblivious:false", "narenas:1",
                                     "bin_shards:1-160:8", "slab_sizes:1-4096:8"])
def test_the_counters_are_found_whatever_jemallocs_options(options):
    with wasting("slab_free", options=options) as process:
        check_growth(growth(process.pid), slab_free=WASTE)


def test_a_core_dump_has_jemallocs_lines():
    with wasting("slab_free") as process:
        alive, core = memory_of(process.pid), core_of(process.pid)
    memory = memory_of(core)
    core.unlink()
    for line in ["live", "slab_free", "thread_caches", "unreturned", "metadata"]:
        assert memory["lines"][line] == pytest.approx(alive["lines"][line], abs=MIB)
    assert memory["lines"]["slab_free"] > 0.9 * WASTE and has_note(memory, "RSS is not known")


def damage_jemallocs_handle(pid):
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        symbols = run("nm", LIBRARY).stdout
        offset = int(re.search(r"(\w+) \w jemalloc_handle\n", symbols)[1], 16)
        base = re.search(r"(\w+)-.*libheaptally", Path(f"/proc/{pid}/maps").read_text())[1]
        memory.seek(int(base, 16) + offset + 4)
        memory.write(bytes(4))


@pytest.mark.parametrize("way, line", [("large_objects", "live"), ("slab_free", "unplaced"),
                                       ("other_anonymous", "unplaced")])
def test_a_jemalloc_that_cannot_be_read_leaves_its_memory_unplaced(way, line):
    with wasting(way) as process:
        damage_jemallocs_handle(process.pid)
        memory = memory_of(process.pid)
        check_growth(growth(process.pid), **{line: WASTE})
    assert has_note(memory, "could not be read")
    assert has_note(memory, PRIVATE_ALLOCATOR) == (way == "other_anonymous")


def test_a_dump_by_signal_with_the_ledger_in_a_file():
    Path("ledgers").mkdir()
    with wasting("unreturned", ledger="ledgers") as process:
        check_growth(growth(dump_by_signal(process.pid)), unreturned=WASTE)
    ended = heaptally_json("info", *Path("ledgers").iterdir())
    assert (ended["reason"], ended["pid"], ended["memory"]) == ("ledger", process.pid, None)


def test_the_process_and_its_samples():
    with wasting("live", rate="1M") as process:
        info, facts = heaptally_json("info", "after.pb.gz"), Profile("after.pb.gz").facts
        peak = heaptally_json("info", "--peak", process.pid)
    assert peak["memory"] is None
    assert [each["type"] for each in peak["types"]] == [
        "inuse_objects", "inuse_space", "mapped_space", "mapped_resident"]
    assert (info["program"], info["pid"], info["rate"]) == ("waste", process.pid, MIB)
    assert info["samples_live"] == int(facts["samples_live"]) > 100
    assert info["total"] == heaptally_json("top", "after.pb.gz")["total"]
    filtered = heaptally_json("info", "--focus", "no_such", "after.pb.gz")
    assert (filtered["total"], filtered["memory"]) == (0, info["memory"])
    text = heaptally("info", "after.pb.gz").stdout
    assert re.search(rf"samples live +{info['samples_live']}\n", text)
    assert re.search(r"200 MiB +9\d\.\d% +live bytes requested", text)

    heaptally("merge", "before.pb.gz", "after.pb.gz", "-o", "sum.pb.gz")
    merged = heaptally_json("info", "sum.pb.gz")
    assert (merged["merged"], merged["pid"], merged["memory"]) == (2, None, None)
    assert "same process" in " ".join(merged["warnings"])


def test_another_tools_profile_and_damaged_figures():
    Builder([("cpu", "nanoseconds")]).sample(["f"], 5).write("cpu.pb.gz")
    assert heaptally_json("info", "cpu.pb.gz")["types"] == [
        {"type": "cpu", "unit": "nanoseconds", "total": 5}]
    assert "Resident memory is known only" in heaptally("info", "cpu.pb.gz").stdout
    builder = Builder().sample(["f"], 1 << 61, bytes=(1 << 63) - 1)
    for fact in ["memory.anonymous=0", "memory.held=" + "9" * 30, "memory.stacks=x", "host=\x1b[m"]:
        builder.set(13, fact)
    memory_of(builder.write("odd.pb.gz"))
    assert "\x1b" not in heaptally("info", "odd.pb.gz").stdout
