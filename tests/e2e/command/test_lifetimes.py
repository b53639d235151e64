"""`heaptally lifetimes` on tests/hosts/lives.c, whose objects' lives are known."""
import json
import platform
import re
import signal
import statistics
import subprocess
from pathlib import Path

import pytest

from fixtures import PROFILE
from support import (COMMAND, MIB, build_host, dumps_in, heaptally, heaptally_json, profiled,
                     refusal, run, started)

ROUNDS = 20_000
SHARES = {"scratch": 1, "enqueue": 0, "make_text": 0.25, "grow_buffer": 1, "keep_for_good": 0}


def dump_of(rounds=ROUNDS, **settings):
    run(build_host("lives.c"), rounds, env=profiled(**{"rate": 1, "at_exit": 1} | settings))
    return dumps_in()[-1]


def rows_of(*arguments):
    return {row["name"]: row for row in heaptally_json("lifetimes", *arguments)["rows"]}


def test_at_rate_1_the_figures_are_exact():
    dump = dump_of()
    rows = rows_of(dump)
    assert {name: rows[name]["temporary_share"] for name in SHARES} == SHARES
    assert (rows["enqueue"]["allocations"], rows["enqueue"]["freed"]) == (ROUNDS, ROUNDS - 1000)
    assert rows["enqueue"]["median_ns"] > 100 * rows["scratch"]["median_ns"] > 0
    assert rows["hold_over_nap"]["median_ns"] >= 30e6
    assert rows["keep_for_good"]["median_ns"] is None
    assert rows["enqueue"]["sizes"] == [{"smallest": 200, "largest": 200, "objects": ROUNDS}]
    assert [(bar["smallest"], bar["largest"]) for bar in rows["make_text"]["sizes"]] == [
        (100, 256), (257, 1000)]
    seconds = heaptally_json("lifetimes", dump)["duration_ns"] / 1e9
    assert rows["enqueue"]["per_second"] == pytest.approx(ROUNDS / seconds)

    text = heaptally("lifetimes", dump).stdout
    assert re.search(r"20,000 +[\d,]+ +25\.0% +100\.0% .* 100 B to 1,?000 B +make_text", text), text
    assert re.search(r"still live +48 B +keep_for_good", text)


def test_temporary_counts_are_those_of_heaptrack():
    run("heaptrack", "-o", "tracked", build_host("lives.c"), ROUNDS)
    run("heaptrack_print", "--flamegraph-cost-type", "temporary", "-F", "stacks",
        *Path().glob("tracked.*"))
    expected = dict.fromkeys([*SHARES, "hold_over_nap"], 0)
    for line in Path("stacks").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        leaf = stack.rstrip(";").split(";")[-1].split()[0]
        if leaf in expected:
            expected[leaf] += int(count)
    rows = rows_of(dump_of())
    assert {name: rows[name]["temporary"] for name in expected} == expected
    assert expected["make_text"] == ROUNDS / 4


def test_sampled_counts_are_unbiased():
    rounds = 200_000
    runs = [rows_of(dump_of(rounds, rate="64K", seed=seed)) for seed in range(12)]
    for name, true_count in [("make_text", rounds / 4), ("scratch", rounds * 3 / 4),
                             ("grow_buffer", 3 * rounds), ("enqueue", 0)]:
        counts = [rows[name]["temporary"] for rows in runs]
        error = statistics.stdev(counts) / len(counts) ** 0.5
        assert abs(statistics.mean(counts) - true_count) <= 4 * error <= true_count / 10


def test_few_samples_are_marked():
    dump = dump_of(rate="1M", seed=1)
    rows = rows_of(dump)
    assert rows["enqueue"]["few_samples"] and not rows["hold_over_nap"]["few_samples"]
    assert "~ rests on fewer than 25 samples" in heaptally("lifetimes", dump).stdout


def test_a_pid_and_a_window():
    with started(build_host("lives.c"), ROUNDS, "pause", env=profiled(rate=1)) as host:
        host.stdout.readline()
        rows = rows_of(host.pid)
        assert rows["scratch"]["temporary"] == ROUNDS * 3 / 4
        assert (rows["hand_over"]["freed"], rows["hand_over"]["temporary"]) == (1, 0)
        with started(COMMAND, "lifetimes", host.pid, "--seconds", "1h", "--json",
                     stderr=subprocess.PIPE) as command:
            assert "watching" in command.stderr.readline()
            print(file=host.stdin, flush=True)
            host.stdout.readline()
            command.send_signal(signal.SIGINT)
            rows = {row["name"]: row for row in json.load(command.stdout)["rows"]}
    assert "hand_over" not in rows
    assert {name: rows[name]["temporary_share"] for name in SHARES} == SHARES
    # It also freed what the first round had left, but that came by a stack that is now idle.
    assert (rows["enqueue"]["allocations"], rows["enqueue"]["freed"]) == (ROUNDS, ROUNDS - 1000)


def test_filters_sorting_and_merges():
    first, second = dump_of(), dump_of()
    assert set(rows_of("--focus", "use_text", first)) == {"make_text", "scratch"}
    assert list(rows_of("--temporary", first))[:3] == ["grow_buffer", "scratch", "make_text"]
    heaptally("merge", first, second, "-o", "merged")
    row = rows_of("merged")["make_text"]
    assert (row["temporary"], row["temporary_share"], row["per_second"]) == (ROUNDS / 2, 0.25, None)


def test_a_profile_without_them_is_refused():
    assert "has no lifetimes" in refusal("lifetimes", PROFILE)
    assert "HEAPTALLY_LIFETIMES" in refusal("lifetimes", dump_of(10, lifetimes=0))
    assert "is a peak" in refusal("lifetimes", dump_of(10, peak=1, at_exit=0))


def test_running_out_of_room_is_reported():
    run("/usr/bin/python3", "-c", "import json, decimal, argparse",
        env=profiled(rate=1, at_exit=1, memory=2 * MIB) | {"PYTHONMALLOC": "malloc"})
    assert "the room for lifetimes was full" in heaptally("lifetimes", *dumps_in()).stdout
    assert "lifetimes" not in heaptally("top", *dumps_in()).stdout


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 can forbid its cycle counter")
@pytest.mark.parametrize("how", ["strict", "tsc"])
def test_a_host_that_forbids_the_fine_clock_is_not_harmed(how):
    host = build_host("processes/forbid_cycle_counter.c")
    assert run(host, how, env=profiled(rate=1, at_exit=1)).stdout == "survived\n"
    if how == "tsc":
        assert "forbidden the fine clock" in heaptally("lifetimes", *dumps_in()).stdout
