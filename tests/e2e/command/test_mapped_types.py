"""The commands on mapped_space and mapped_resident."""
import contextlib

import pytest

from fixtures import PROFILE
from pprof_oracle import our_top, pprof_top
from puppet import core_of, ledger_of
from support import (MIB, PYTHON, build_host, dump_by_signal, dumps_in, flats, heaptally,
                     heaptally_json, profiled, refusal, run, started)

SPACE = {"reserve": MIB << 20, "touch_a_quarter": 16 * MIB, "leak_segment": 8 * MIB,
         "map_for_tenant": 2 * MIB}
RESIDENT = {"touch_a_quarter": 4 * MIB, "leak_segment": 8 * MIB, "map_for_tenant": 2 * MIB}


@contextlib.contextmanager
def segments(**settings):
    with started(build_host("mappings/map_segments.c"), env=profiled(**settings)) as process:
        assert process.stdout.readline() == "first\n"
        yield process


def go_on(process):
    print(file=process.stdin, flush=True)
    assert process.stdout.readline()


def test_a_dump_and_a_pid_have_both_types():
    with segments() as process:
        dump = dump_by_signal(process.pid)
        for source in dump, process.pid:
            assert flats("-t", "mapped_space", source) == SPACE
            assert flats("-t", "mapped_resident", source) == RESIDENT
    assert flats("-t", "mapped_space", "--by", "tenant", dump)["acme"] == 2 * MIB
    assert our_top(dump, "mapped_resident") == pprof_top(dump, "mapped_resident")
    assert list(flats(dump)) == ["hold"]
    text = heaptally("top", "-t", "mapped_resident", dump).stdout
    assert "mapped_resident: 14.0 MiB\n" in text and "sampled" not in text


def test_what_is_resident_is_absent_where_it_cannot_be_counted():
    with segments(ledger=".") as process:
        process.kill()
        process.wait()
        ledger = ledger_of(process.pid)
    assert flats("-t", "mapped_space", ledger) == SPACE
    assert "has no sample type 'mapped_resident'" in refusal("top", "-t", "mapped_resident", ledger)
    assert "has no sample type 'mapped_space'" in refusal("top", "-t", "mapped_space", PROFILE)


def test_a_core_has_the_mappings():
    host = build_host("mappings/shuffle_ranges.c")
    with started(host, 1, env=profiled()) as process:
        process.stdout.readline()
        live = flats("-t", "mapped_space", process.pid)
        assert flats("-t", "mapped_space", core_of(process.pid)) == live != {}


def test_the_peak_is_their_own():
    with segments() as process:
        peak = SPACE | {"map_for_a_moment": 200 * MIB}
        assert flats("--peak", "-t", "mapped_space", process.pid) == peak
        go_on(process)
        assert flats("--peak", "-t", "mapped_space", process.pid) == peak
        assert flats("--peak", "-t", "mapped_resident", process.pid) == RESIDENT
        report = heaptally_json("top", "--peak", "-t", "mapped_resident", process.pid)
        [warning] = report["warnings"]
        assert "200 MiB that was unmapped after the peak" in warning
        assert heaptally_json("top", "--peak", process.pid)["warnings"] == []
        go_on(process)
        assert flats("--peak", "-t", "mapped_space", process.pid) == SPACE | {
            "leak_segment": 108 * MIB}


@pytest.mark.parametrize("kind", ["mapped_space", "mapped_resident"])
def test_diff_and_leaks_name_the_leak(kind):
    with segments() as process:
        before = dump_by_signal(process.pid)
        go_on(process)
        after = dump_by_signal(process.pid)
    rows = heaptally_json("diff", "-t", kind, before, after)["rows"]
    changes = {row["name"]: row["delta"] for row in rows if row["delta"]}
    assert changes == {"leak_segment": 100 * MIB}
    heaptally("diff", "-t", kind, "--fail-over", "99M", before, after, status=1)
    heaptally("diff", "-t", kind, "--fail-over", "101M", before, after)
    rows = heaptally_json("leaks", "-t", kind, after)["rows"]
    assert [row["name"] for row in rows if row["verdict"] == "leak"] == ["leak_segment"]
    [half_empty] = [row["verdict"] for row in rows if row["name"] == "touch_a_quarter"]
    assert kind == "mapped_space" or half_empty == "unclear"


def test_the_account_has_a_line_for_them_and_points_there():
    with segments() as process:
        go_on(process)
        for source in dump_by_signal(process.pid), process.pid:
            lines = heaptally_json("info", source)["memory"]["lines"]
            assert lines["mappings"] == 114 * MIB and lines["other_anonymous"] < 8 * MIB
            assert "--type mapped_resident" in heaptally("info", source).stdout


@pytest.mark.parametrize("python", [0, 1])
def test_pythons_pools_are_not_charged_to_whoever_opens_one(python):
    script = ("def build():\n    return [(i, i + 1) for i in range(300_000)]\n"
              "import ctypes; kept = build(); ctypes.CDLL(None).heaptally_dump(None)")
    run(PYTHON, "-c", script, env=profiled(python=python))
    pools, *others = heaptally_json("top", "-t", "mapped_resident", *dumps_in())["rows"]
    assert pools["name"] == "[Python's pools]" and pools["flat"] > 20 * MIB
    assert sum(row["flat"] for row in others) < MIB
