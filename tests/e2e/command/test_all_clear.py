"""A report that cannot see says so: dumps at exit, memory outside the heap, and blind gates."""
import shutil
from pathlib import Path

import pytest

from pprof_builder import Builder
from support import (KIB, MIB, PYTHON, build_host, dumps_in, flats, heaptally, heaptally_json,
                     profiled, refusal, run)

SECOND = 10 ** 9
GROWTH = 30 * MIB  # of frees_at_exit.c, from its first dump to its fourth


def dumps_of(*arguments, **settings):
    Path("dumps").mkdir()
    run(build_host("frees_at_exit.c"), *arguments,
        env=profiled(**{"seed": 1, "out": "dumps/%n.pb.gz"} | settings))
    return dumps_in("dumps")


def text_of(*arguments, **options):
    return " ".join(heaptally(*arguments, **options).stdout.split())


def test_a_series_goes_by_the_last_dump_before_exit():
    dumps = dumps_of(at_exit=1, rate=1)
    assert "keep_more" not in flats(dumps[-1])
    leaks = heaptally_json("leaks", "dumps")
    row = next(row for row in leaks["rows"] if row["name"] == "keep_more")
    assert leaks["dumps"] == 4 and row["live_bytes"] == 40 * MIB and row["verdict"] != "steady"
    assert heaptally_json("diff", "dumps")["rows"][0]["delta"] == GROWTH
    heaptally("diff", "--fail-over", "10M", "dumps", status=1)
    for command in "leaks", "diff":
        assert "before the program began to end" in text_of(command, "dumps")
    assert "taken at exit" in text_of("top", "dumps")
    assert "exit" not in text_of("top", dumps[-2]).replace("frees_at_exit", "")


def test_a_dump_at_exit_that_must_be_used_clears_nothing_that_it_freed():
    dumps = dumps_of(at_exit=1, rate=1)
    leaks = heaptally_json("leaks", "--focus", "keep_more", dumps[-1])
    assert [row["verdict"] for row in leaks["rows"]] == ["unclear"]
    for dump in dumps[1:-1]:
        dump.unlink()
    for report in leaks, heaptally_json("diff", "dumps"):
        assert any("taken at exit" in warning for warning in report["warnings"])


def write_run(levels, last_facts=("reason=exit",), reason="timer"):
    """One dump a second, with these live MiB. Released dumps have no fact but their reason."""
    shutil.rmtree("dumps", ignore_errors=True)
    Path("dumps").mkdir()
    for second, level in enumerate(levels, 1):
        builder = Builder().set(9, second * SECOND)
        facts = last_facts if second == len(levels) else [f"reason={reason}"]
        for fact in "run=a", f"uptime={second * SECOND}", *facts:
            builder.set(13, fact)
        builder.sample(["f"], [1, max(levels[:second]) * MIB, 0, 0])
        builder.sample(["f"], [0, 0, 1, level * MIB], born=second).write(f"dumps/{second}.pb.gz")


@pytest.mark.parametrize("levels, used", [
    ([10, 20, 30, 40, 0], 40),
    ([10, 20, 30, 40, 25, 5, 0], 40),  # a shutdown before exit is called, as Python's is
    ([*range(1, 41), 0, 0, 0], 40),  # and one that goes on after the heap has gone
    ([10, 20, 30, 40, 5, 5, 5, 5, 0], 5),  # but this one was working on
    ([10, 40, 20, 30, 0], 30),
])
def test_dumps_in_which_the_heap_was_being_torn_down_are_left_out(levels, used):
    write_run(levels)
    assert heaptally_json("diff", "dumps")["total"]["after"] == used * MIB
    assert heaptally_json("leaks", "dumps")["rows"][0]["live_bytes"] == used * MIB


def test_what_is_no_teardown_stays():
    write_run([10, 20, 30], ["reason=exit", "#ending=SIGTERM"])
    assert heaptally_json("diff", "dumps")["total"]["after"] == 30 * MIB
    write_run([10, 20, 30, 5, 0], reason="call")
    assert heaptally_json("diff", "dumps")["total"]["after"] == 5 * MIB
    write_run([10, 20, 19], ["reason=timer", "#ending=exit"])
    assert heaptally_json("diff", "dumps")["total"]["after"] == 20 * MIB
    write_run([10, 10, 90])
    assert "grew by another 80.0 MiB" in text_of("diff", "dumps")


def test_reports_say_how_much_of_rss_they_explain():
    dumps = dumps_of()
    for command, explained in ("top", 40 * MIB), ("diff", GROWTH), ("leaks", GROWTH):
        report = heaptally_json(command, "dumps")
        assert report["coverage"]["explained"] == pytest.approx(explained, rel=0.05)
        assert explained <= report["coverage"]["rss"] < 2 * explained and not report["warnings"]
        assert "the live heap explains" in text_of(command, "dumps")
    assert heaptally_json("top", "--type", "alloc_space", dumps[0])["coverage"] is None


def test_memory_that_is_mostly_elsewhere_gets_a_warning_with_a_next_step():
    dumps = dumps_of("mapped")
    for command in "top", "diff", "leaks":
        [warning] = heaptally_json(command, "--focus", "keep_more", "dumps")["warnings"]
        assert "never came from malloc" in warning and "Python" not in warning
        assert "--type mapped_resident" in warning
    change = heaptally_json("info", dumps[0], dumps[-1])["memory_change"]
    assert change["total"] == sum(change["lines"].values()) >= 150 * MIB
    assert change["lines"]["live"] == pytest.approx(GROWTH, rel=0.05)
    assert "+30.0 MiB live bytes requested" in text_of("info", dumps[0], dumps[-1])


@pytest.mark.parametrize("python", [0, 1])
def test_pythons_pools_are_named_when_they_are_not_sampled(python):
    script = """import ctypes
dump = ctypes.CDLL(None).heaptally_dump
dump(b"before.pb.gz")
kept = [(i, str(i)) for i in range(400000)]
dump(b"after.pb.gz")"""
    run(PYTHON, "-c", script, env=profiled(seed=1, python=python))
    text = text_of("diff", "before.pb.gz", "after.pb.gz")
    assert ("HEAPTALLY_PYTHON=0" in text) == ("warning" in text) == (python == 0)


def test_one_empty_input_does_not_mean_that_nothing_was_sampled():
    run("true", env=profiled(rate="4G", seed=1, at_exit=1, out="empty.pb.gz"))
    full = dumps_of()[0]
    heaptally("merge", "empty.pb.gz", full, "-o", "sum.pb.gz")
    assert "nothing was sampled" in text_of("diff", "empty.pb.gz", "empty.pb.gz")
    for arguments in [["top", "sum.pb.gz"], *([command, "empty.pb.gz", full]
                                              for command in ("diff", "leaks", "info"))]:
        assert "nothing was sampled" not in text_of(*arguments)


def test_a_gate_on_rows_is_not_fooled_by_an_unrelated_free():
    dumps_of("unrelated", rate=1)
    heaptally("diff", "--strict", "--fail-over", "64K", "dumps")
    heaptally("diff", "--strict", "--fail-row-over", GROWTH, "dumps")
    tripped = ("diff", "--fail-row-over", GROWTH - 1, "dumps")
    assert "keep_more grew by at least 30.0 MiB" in heaptally(*tripped, status=1).stderr
    assert heaptally_json(*tripped, status=1)["gate"] == {
        "limit": None, "row_limit": GROWTH - 1, "tripped": True, "rows_over": ["keep_more"],
        "too_fine": False}


def test_a_gate_on_many_rows_allows_for_their_number():
    """The first row's own 95% interval is above 0, but among 200 rows that happens by chance."""
    for name, first in ("a", 10), ("b", 24):
        builder = Builder(period=512 * KIB)
        for row, picks in enumerate([first, *[10] * 199]):
            builder.sample([f"f{row}"], [picks * 8192, picks * 512 * KIB] * 2)
        builder.write(f"{name}.pb.gz")
    assert heaptally_json("diff", "--fail-row-over", 0, "a.pb.gz", "b.pb.gz")["rows"][0]["low"] > 0


@pytest.mark.parametrize("flag", ["--fail-over", "--fail-row-over"])
def test_a_limit_finer_than_the_sampling_is_said_and_is_an_error_if_strict(flag):
    dumps = dumps_of()
    shrinking = dumps[-1], dumps[0]
    assert "finer than the sampling" in heaptally("diff", flag, "64K", *shrinking).stderr
    assert heaptally_json("diff", flag, "64K", "--strict", *shrinking, status=2)["gate"]["too_fine"]
    assert not heaptally("diff", flag, "50M", "--strict", "dumps").stderr
    heaptally("diff", flag, "64K", "--strict", "dumps", status=1)


def test_a_filter_that_matches_nothing_is_an_error_only_if_strict():
    pair = [Builder().sample(["old"], 1).write("a.pb.gz"),
            Builder().sample(["new"], 1).write("b.pb.gz")]
    gate = ("diff", "--fail-over", "1K", *pair)
    assert "--focus matches nothing" in heaptally(*gate, "--focus", "typo").stderr
    done = heaptally(*gate, "--strict", "--focus", "new", "--tagfocus", "a=b", status=2)
    assert "--tagfocus matches nothing" in done.stderr and "--focus" not in done.stderr
    assert not heaptally(*gate, "--strict", "--focus", "new").stderr


@pytest.mark.parametrize("mode, rate", [("", 0), ("paused", 1)])
def test_a_gate_at_rate_0_is_an_error(mode, rate):
    dumps = dumps_of(mode, rate=rate)
    for flag in "--fail-over", "--fail-row-over":
        assert "rate" in refusal("diff", flag, "1G", "dumps")
    heaptally("diff", "dumps")
    heaptally("diff", "--fail-over", "1G", *dumps[-2:], status=0 if rate else 2)
    heaptally("diff", "--fail-over", "1G", "--strict", *dumps[-2:], status=2)


def test_leaks_judges_mappings():
    dumps_of("mapped")
    for kind in "mapped_space", "mapped_resident":
        report = heaptally_json("leaks", "--type", kind, "dumps")
        row = report["rows"][0]
        assert (report["type"], row["name"], row["live_bytes"]) == (kind, "map_more", 160 * MIB)
        assert row["verdict"] != "steady"
