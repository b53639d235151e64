"""jemalloc's and gperftools' heap files, written here by those allocators, against their tools."""
import gzip
import math
import re
import shutil
from pathlib import Path

import pytest

from pprof_file import Profile
from support import COMMAND, JEMALLOC, MIB, build_host, environment, heaptally, heaptally_json, run

TYPES = ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"]
SITES = ["keep_small", "keep_large", "churn"]

JEMALLOC_TEXT = """heap_v2/524288
  t*: 3: 3000 [0: 0]
  t0: 3: 3000 [0: 0] a thread's name
@ 0x7f0000001001 0x401101 0x401201
  t*: 3: 3000 [0: 0]
  t0: 3: 3000 [0: 0]

MAPPED_LIBRARIES:
00400000-00401000 r--p 00000000 fe:00 12   /no/such folder/app
00401000-00402000 r-xp 00001000 fe:00 12   /no/such folder/app
7f0000000000-7f0000002000 r-xp 00009000 fe:00 13   /no/libjemalloc.so.2
"""


def jemalloc_heap(program, options="prof_accum:true"):
    settings = f"prof:true,prof_final:true,lg_prof_sample:14,prof_prefix:je,{options}"
    run(program, env=environment(JEMALLOC, MALLOC_CONF=settings))
    return next(Path().glob("je.*.heap"))


def gperftools_heap(program):
    run(program, env=environment("libtcmalloc.so.4", HEAPPROFILE="tc"))
    return Path("tc.0001.heap")


def assert_agrees(tool, program, heap, kind, sites=SITES):
    report = run(tool, "--text", "--show_bytes", f"--{kind}", program, heap).stdout
    ours = heaptally_json("top", heap, "--type", kind, "-n", 0)
    assert abs(ours["total"] - int(re.match(r"Total: (\d+)", report)[1])) <= 1
    theirs = {row.split()[5]: int(row.split()[3]) for row in report.splitlines()[1:]}
    flat = {row["name"]: row["flat"] for row in ours["rows"]}
    for site in sites:  # these call only the allocator, so all that is under them is their own
        assert abs(flat.get(site, 0) - theirs.get(site, 0)) <= 3
    assert flat["keep_large"] > 0


@pytest.mark.parametrize("kind", TYPES)
def test_jemalloc_agrees_with_jeprof(kind):
    program = build_host("other_allocators.cc")
    assert_agrees("jeprof", program, jemalloc_heap(program), kind)


@pytest.mark.parametrize("kind", ["alloc_space", "inuse_objects"])
def test_gperftools_agrees_with_google_pprof(kind):
    program = build_host("other_allocators.cc")
    assert_agrees("google-pprof", program, gperftools_heap(program), kind)


def test_tcmallocs_sampler_agrees_with_google_pprof():
    program = build_host("other_allocators.cc", "-DPRINT_SAMPLE", "-ltcmalloc")
    heap = Path("sampled")
    heap.write_text(run(program, env=environment(TCMALLOC_SAMPLE_PARAMETER=16384)).stdout)
    assert_agrees("google-pprof", program, heap, "inuse_space")


def converted(source, **options):
    heaptally("convert", source, "--to", "pprof", "-o", "out.pb.gz", **options)
    return Profile("out.pb.gz")


def test_gperftools_counts_are_exact_and_named_with_a_caveat():
    heap = gperftools_heap(build_host("other_allocators.cc"))
    profile = converted(heap)
    assert profile.types == TYPES
    assert profile.total(leaf="keep_small", under="main") == 10000 * 128
    assert profile.total(leaf="keep_large") == 6 * MIB
    assert profile.total("alloc_objects", leaf="churn") == 1000
    done = heaptally("top", heap)
    assert (done.stdout + done.stderr).count("no build ids") == 1


def test_jemalloc_without_accumulation_claims_no_allocated_totals():
    heap = jemalloc_heap(build_host("other_allocators.cc"), "prof_accum:false")
    assert converted(heap).types == ["inuse_objects", "inuse_space"]


def test_a_jemalloc_that_is_linked_in_folds_away_too():
    program = build_host("other_allocators.cc", "-l:libjemalloc_pic.a")
    run(program, env=environment(MALLOC_CONF="prof:true,prof_final:true,lg_prof_sample:14"))
    rows = heaptally_json("top", next(Path().glob("*.heap")))["rows"]
    assert [row["name"] for row in rows[:2]] == ["keep_large", "keep_small"]


def test_a_rebuilt_program_gives_no_names():
    shutil.copy(build_host("inlined.cc"), "app")
    heap = gperftools_heap(Path("app").resolve())
    assert converted(heap).total(leaf="fill_cache") == 5 * MIB
    shutil.copy(build_host("inlined.cc", "-DREBUILT"), "app")
    assert converted(heap).total(leaf="fill_cache") == 0
    assert converted(heap).total(under="main") == 0
    Path("old").mkdir()
    shutil.copy(build_host("inlined.cc"), "old/app")
    heaptally("symbolize", heap, "--debug-dir", "old", "-o", "old.pb.gz")
    assert Profile("old.pb.gz").total(leaf="innermost") == 3 * MIB


@pytest.mark.parametrize("change", [
    lambda text: text,
    lambda text: text.replace(b"\n", b"\r\n"),
    lambda text: b"\xef\xbb\xbf\n" + text.replace(b"\n", b" \n\n").rstrip(),
    gzip.compress,
])
def test_reads_files_as_people_save_them(change):
    profile = converted("-", input=change(JEMALLOC_TEXT.encode()), encoding=None, errors=None)
    (sample,) = profile.samples
    assert sample.values == {"inuse_objects": 1574, "inuse_space": 1574364}
    assert sample.addresses == [0x401100, 0x401200]
    assert profile.mappings[0] == (0x401000, 0x402000, 0x1000, "/no/such folder/app", "")


@pytest.mark.parametrize("kind, total", [
    ("heapprofile", 3000), ("growthz", 3000), ("heap_v2/524288", 1574364),
    ("heapz_v2/524288", 1574364), ("heap/1048576", 1574364), ("heap_v2", 394718),
])
def test_each_kind_is_scaled_in_its_own_way(kind, total):
    text = f"heap profile: 3: 3000 [3: 3000] @ {kind}\n 3: 3000 [ 3: 3000] @ 0x11 0x21\n"
    assert heaptally_json("top", "-", input=text)["total"] == total


def test_reads_the_older_memory_map():
    profile = converted("-", input="heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1: 8] @ 0x4011\n"
                        "--- Memory map: ---\n build=/opt\n 4000-5000: $build/app (@1000) abcd\n")
    assert profile.mappings == [(0x4000, 0x5000, 0x1000, "/opt/app", "abcd")]


def test_the_interval_is_that_of_the_samples():
    Path("none").write_text("heap_v2/524288\n t*: 0: 0 [0: 0]\n")
    Path("many").write_text(JEMALLOC_TEXT.replace("3: 3000", "10000: 10000000"))
    total = heaptally_json("diff", "none", "many")["total"]
    picked = -math.expm1(-1000 / 524288)
    deviation = math.sqrt(10000 * (1 - picked)) * 1000 / picked
    assert (total["high"] - total["low"]) / 2 == pytest.approx(1.96 * deviation, rel=0.02)


@pytest.mark.parametrize("text, cause", [
    (JEMALLOC_TEXT.split("0x401201")[0], "line 4: the last stack has no counts"),
    (JEMALLOC_TEXT.replace("0x401101", "main"), "line 4: expected only addresses"),
    (JEMALLOC_TEXT.replace("3: 3000", f"1: {2 ** 63}"), "line 5: the counts are too large"),
    (JEMALLOC_TEXT.replace("0x401101", "0x1 " * 200000), "line 4: a stack is deeper than"),
    ("heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1:", "line 2: expected a row"),
    ("heap profile: 1: 8 [1: 8] @ mystery\n", "line 1: this kind"),
], ids=range(6))
def test_a_damaged_file_is_refused_by_line(text, cause):
    Path("bad.heap").write_text(text)
    done = heaptally("top", "bad.heap", status=2)
    assert f"bad.heap: {cause}" in done.stderr and done.stderr.count("\n") == 1


def test_too_many_stacks_are_refused_before_they_fill_memory():
    text = "heap profile: 1: 1 [1: 1] @ heapprofile\n" + "1:1[1:1]@\n" * 8_000_001
    done = run("/usr/bin/time", "-f", "%M", COMMAND, "top", "-", input=text, status=2)
    assert "line 8000002: there are more stacks than the limit" in done.stderr
    assert int(done.stderr.split()[-1]) * 1024 < 2 * len(text)


def test_gos_text_has_no_map_and_is_not_called_cut_off():
    text = "heap profile: 1: 8 [1: 8] @ heap/2\n1: 8 [1: 8] @ 0x11\n"
    [warning] = converted("-", input=text).warnings
    assert "no memory map" in warning and "cut off" not in warning


def test_warns_of_missing_rows():
    text = "heap profile: 2: 24 [2: 24] @ heapprofile\n1: 8 [1: 8] @ 0x11\n"
    warnings = " ".join(converted("-", input=text).warnings)
    assert "only 8 of the 24 bytes" in warnings and "cut off" in warnings


@pytest.mark.parametrize("second_row, missing", [
    ("2: 16 [2: 16] @ 0x21", "only 8 of the 24 bytes"),
    ("0: 0 [5: 40] @ 0x21", "only 8 of the 48 bytes"),  # Go lists what is all freed last
])
def test_gos_text_that_was_cut_off_gets_a_warning(second_row, missing):
    counts = [int(number) for number in re.findall(r"\d+", second_row)[:4]]
    totals = [a + b for a, b in zip(counts, [1, 8, 1, 8])]
    start = "heap profile: {}: {} [{}: {}] @ heap/1048576\n1: 8 [1: 8] @ 0x11\n".format(*totals)
    assert "cut off" not in " ".join(converted("-", input=start + second_row).warnings)
    warnings = " ".join(converted("-", input=start).warnings)
    assert missing in warnings and "cut off" in warnings
