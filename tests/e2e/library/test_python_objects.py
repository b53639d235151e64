"""The sampling of the small objects that Python keeps in pools of its own."""
import json
import math
from collections import Counter

import pytest

from pprof_file import Profile
from pythons import PYTHON, SCRIPTS, is_free_threaded, python, skip_if_free_threaded
from support import KIB, MIB, run

SCRIPT = SCRIPTS / "small_objects.py"
RATE, COUNT = 2 * KIB, 50_000
DUMP = "; import ctypes; ctypes.CDLL(None).heaptally_dump(b'heap.pb.gz')"
FILL = "kept = [str(number).rjust(151) for number in range(200_000)]" + DUMP


def by_line(profile, column="inuse_space"):
    lines = Counter()
    for sample in profile.samples:
        place = next((place for place in sample.places if place[1]), None)
        if place and place[1] == str(SCRIPT):
            lines[str(place[2])] += sample.values[column]
    return lines


def about(size):
    """Five standard deviations of the sampling."""
    return pytest.approx(size, abs=5 * math.sqrt(size * RATE))


@pytest.mark.parametrize("beside_tracemalloc", [False, True])
def test_live_bytes_are_those_of_tracemalloc(beside_tracemalloc):
    skip_if_free_threaded()
    theirs = json.loads(run(PYTHON, SCRIPT, "keep", "trace").stdout)
    large = {line: size for line, size in theirs.items() if size > MIB}
    printed = python(SCRIPT, "keep", *["trace"] * beside_tracemalloc, rate=RATE, seed=1).stdout
    assert len(large) >= 6
    if beside_tracemalloc:  # whose own tables then count for the same lines
        traced = json.loads(printed)
        assert {line: traced[line] for line in large} == pytest.approx(large, rel=0.01)
    else:
        ours = by_line(Profile("heap.pb.gz"))
        assert {line: ours[line] for line in large} == {
            line: about(size) for line, size in large.items()}


@pytest.mark.parametrize("rate", [1, RATE])
def test_a_resized_block_counts_once(rate):
    skip_if_free_threaded()
    python(SCRIPT, "resize", rate=rate, seed=1)
    profile = Profile("heap.pb.gz")
    for size in 100, 200, 300, 1000:
        live = profile.total("inuse_space", bytes=size, under="resize")
        expected = size * COUNT if size in (200, 300) else 0
        assert live == (expected if rate == 1 else about(expected))
    # string_at is called through libffi too, and makes a bytes object of 133.
    assert profile.total("alloc_space", under="ffi_call") == about(1600 * COUNT + 133 * 2 * COUNT)


def test_no_frame_of_ours_is_in_a_stack():
    python("-c", FILL)
    assert not [name for sample in Profile("heap.pb.gz").samples for name in sample.stack
                if name and name.startswith(("take_from_malloc", "pools_"))]


@pytest.mark.parametrize("settings", [{}, {"mappings": 0}, {"allocator": "pymalloc"},
                                      {"allocator": "malloc"}, {"allocator": "malloc_debug"}],
                         ids=str)
def test_small_objects_are_seen_with_no_warning(settings):
    skip_if_free_threaded()
    python("-c", FILL, **settings)
    profile = Profile("heap.pb.gz")
    assert profile.total() > 20 * MIB and not profile.warnings
    is_pooled = not settings.get("allocator", "").startswith("malloc")
    assert (profile.total(pooled=1) > 20 * MIB) == is_pooled


def test_the_setting_leaves_the_interpreter_alone():
    skip_if_free_threaded()
    done = python("-c", FILL + "; import sys; sys._debugmallocstats()", python=0)
    assert "Small block threshold" in done.stderr
    assert Profile("heap.pb.gz").total() < 15 * MIB


def test_a_profile_says_when_it_cannot_see_them():
    python("-X", "dev", "-c", FILL, allocator="")
    [warning] = Profile("heap.pb.gz").warnings
    assert "are missing" in warning and ("mimalloc" if is_free_threaded() else "-X dev") in warning


def test_the_kinds_that_python_recycles_are_marked():
    skip_if_free_threaded()
    kinds = {"dicts": "{'key': None}", "lists": "[]", "tuples": "(n, None)", "floats": "n / 7",
             "strings": "str(n)", "sets": "set()", "instances": "Thing()", "octets": "bytes(40)"}
    python("-c", "class Thing: pass\nnumbers = list(range(20_000))\n" + "".join(
        f"def {name}(n): return {value}\n{name}_kept = list(map({name}, numbers))\n"
        for name, value in kinds.items()) + "pass" + DUMP, rate=RATE)
    profile = Profile("heap.pb.gz")
    shares = {name: profile.total(under=name, recycled=1) / profile.total(under=name)
              for name in kinds}
    assert shares == {name: pytest.approx(name in ("dicts", "lists", "tuples", "floats"), abs=0.05)
                      for name in kinds}
