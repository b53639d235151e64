"""heaptally leaks, on a program whose truth is known. tests/unit/test_leaks.c has the rates."""
import shutil
import subprocess
from pathlib import Path

import pytest

from pprof_builder import Builder
from support import MIB, build_host, dumps_in, heaptally, heaptally_json, profiled, run, started

# Bytes an hour, from the constants of leak_kinds.c.
LEAKS = {"open_session": 36000 * 1000, "fail_request": 36000 // 8 * 4000}
BUFFER, BUFFER_GROWTH = "append_to_log", 36000 * 400
INNOCENTS = ["load_table", "cache_in_order", "cache_at_random", "grow_pool", "parse_request"]


def program():
    return build_host("leak_kinds.c", "-rdynamic")


def serve(folder, dumps, *arguments, **settings):
    settings = {"seed": 1, "rate": "64K", "out": Path(folder) / "%n.pb.gz"} | settings
    Path(folder).mkdir(exist_ok=True)
    run(program(), dumps, *arguments, env=profiled(**settings), stdin=subprocess.DEVNULL)
    return dumps_in(folder)


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    return serve(tmp_path_factory.mktemp("series"), 6)


def rows_of(*arguments, **options):
    return {row["name"]: row for row in heaptally_json("leaks", *arguments, **options)["rows"]}


def named(verdict, rows):
    return {name for name, row in rows.items() if row["verdict"] == verdict}


def check_verdicts(rows, leaks):
    assert named("leak", rows) == set(leaks)
    assert named("steady", rows) >= set(INNOCENTS)
    for name, growth in leaks.items():  # with 200 samples, 25% is 3.5 standard errors
        assert rows[name]["bytes_per_hour"] == pytest.approx(growth, rel=0.25)
    assert {rows[name]["bytes_per_hour"] for name in INNOCENTS} == {0}


def test_one_dump_tells_leaks_by_their_births(series):
    rows = rows_of(series[-1])
    check_verdicts(rows, LEAKS)
    assert rows[BUFFER]["verdict"] == "unclear"
    assert rows["open_session"]["callers"][0] == "main"
    text = " ".join(heaptally("leaks", series[-1]).stdout.split())
    assert "1 dump: 2 leaks" in text and "1.00 h of running" in text
    assert "a cache that is still filling, or whose entries live as long" in text


def test_a_series_also_finds_the_growing_buffer(series):
    rows = rows_of(series[0].parent)
    check_verdicts(rows, LEAKS | {BUFFER: BUFFER_GROWTH})
    assert rows_of(*reversed(series), series[2]) == rows


@pytest.mark.parametrize("rate", ["512K", "1"])
def test_the_default_rate_and_rate_1_agree(rate):
    dumps = serve("dumps", 4, rate=rate)
    assert named("leak", rows_of(dumps[-1])) == set(LEAKS)
    assert named("leak", rows_of("dumps")) == {*LEAKS, BUFFER}


def test_a_forked_child_is_judged_from_the_fork():
    dumps = serve("dumps", 6, "forked")
    for arguments, leaks in [(dumps[-1:], LEAKS), (dumps, LEAKS | {BUFFER: BUFFER_GROWTH})]:
        rows = rows_of(*arguments)
        check_verdicts(rows, leaks)
        assert rows["track_workers"]["verdict"] == "steady"
        assert "inherited at the fork, 1.00 h before" in rows["track_workers"]["reason"]


def test_time_at_rate_0_clears_nobody():
    [dump] = serve("dumps", 1, "unsampled")
    report = heaptally_json("leaks", dump)
    assert "rate 0" in report["warnings"][0]
    rows = rows_of(dump)
    assert not named("steady", rows) & set(LEAKS) and not named("leak", rows) & set(INNOCENTS)


def test_a_process_and_the_ledger_that_it_leaves():
    Path("ledgers").mkdir()
    with started(program(), 1, env=profiled(seed=1, rate="64K", ledger="ledgers")) as process:
        assert process.stdout.readline() == "done\n"
        # Its clock is its own, so from outside it seems to have been idle since.
        rows = rows_of(process.pid)
        assert set(LEAKS) < set(rows) and not named("leak", rows) & set(INNOCENTS)
        process.kill()
        process.wait()
    check_verdicts(rows_of(*Path("ledgers").iterdir()), LEAKS)


def test_merged_files_have_no_births_but_make_a_series(series):
    other = serve("other", 6, seed=2)
    Path("sums").mkdir()
    for number, pair in enumerate(zip(series, other)):
        heaptally("merge", *pair, "-o", f"sums/{number}.pb.gz")
    alone = rows_of("sums/5.pb.gz")
    assert {alone[name]["verdict"] for name in [*LEAKS, *INNOCENTS]} == {"unclear"}
    assert "no birth times" in alone["open_session"]["reason"]
    leaks = named("leak", rows_of("sums"))
    assert "open_session" in leaks and not leaks & set(INNOCENTS)

    report = heaptally_json("leaks", series[0].parent, "other")
    assert (report["dumps"], report["processes"]) == (12, 2)
    assert "2 of 2 processes" in report["rows"][0]["reason"]


def test_another_tools_series():
    for hour in range(1, 5):
        builder = Builder().set(9, hour * 3600 * 10 ** 9)
        builder.sample(["leaky"], [1000 * hour, hour * MIB] * 2)
        builder.sample(["cache"], [9000 * hour, 9 * hour * MIB, 1000, MIB])
        builder.write(f"{hour}.pb.gz")
    rows = rows_of(".")
    assert (rows["leaky"]["verdict"], rows["leaky"]["bytes_per_hour"]) == ("leak", MIB)
    assert rows["cache"]["verdict"] == "steady"


def test_callers_are_those_of_the_stack_that_leaks():
    for hour in range(1, 5):
        builder = Builder().set(9, hour * 3600 * 10 ** 9)
        builder.sample(["make", "forget"], [1000 * hour, hour * MIB] * 2)
        builder.sample(["make", "cache"], [10 ** 7 * hour, 9000 * hour * MIB, 10 ** 6, 900 * MIB])
        builder.write(f"{hour}.pb.gz")
    row = rows_of(".")["make"]
    assert (row["verdict"], row["callers"]) == ("leak", ["forget"])


def test_suspects_come_first_and_rows_with_nothing_live_are_not_listed():
    for hour in range(1, 5):
        builder = Builder(period=MIB // 2).set(9, hour * 3600 * 10 ** 9)
        builder.sample(["leaky"], [10 ** 5 * hour, 50 * hour * MIB] * 2)
        builder.sample(["table"], [10 ** 6, 900 * MIB] * 2).sample(["speck"], [500, MIB // 2] * 2)
        builder.sample(["gone"], [500, MIB // 2, 0, 0]).write(f"{hour}.pb.gz")
    assert list(rows_of(".")) == ["leaky", "table", "speck", "gone"]
    assert "gone" not in heaptally("leaks", ".").stdout
    assert "gone" in heaptally("leaks", "-n", 0, ".").stdout


def test_filters_and_row_limits(series):
    assert set(rows_of("--focus", "cache_", *series)) == {"cache_in_order", "cache_at_random"}
    assert list(rows_of("-n", 1, *series)) == ["open_session"]
    assert "more rows" in heaptally("leaks", "-n", 1, *series).stdout
    assert "Nothing to show" in heaptally("leaks", "--focus", "no_such", *series).stdout


def test_what_is_no_live_heap_is_refused_or_left_out(series):
    Builder([("cpu", "nanoseconds")]).sample(["f"], 1).write("cpu.pb.gz")
    assert "cpu.pb.gz: it is not a profile of a live heap" in heaptally(
        "leaks", "cpu.pb.gz", status=2).stderr
    shutil.copy(series[-1], ".")
    done = heaptally("leaks", ".")
    assert "cpu.pb.gz: left out" in done.stderr and "1 dump: 2 leaks" in done.stdout
    assert "missing: No such file" in heaptally("leaks", series[0], "missing", status=2).stderr
