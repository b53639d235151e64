"""The reports treat profiles of time as time. gperftools' files are read too."""
import math
import re
import struct
from pathlib import Path

import pytest

from agents import agent
from pprof_file import Profile
from pprof_oracle import pprof
from recording import MS, record_command
from support import (build_host, environment, flats, heaptally, heaptally_json, refusal, run,
                     started, wait_for)

MAP = b"00001000-00002000 r-xp 00001000 00:00 7 /no/program\n"


def gperftools_file(name, counts, form="<Q"):
    """Samples of 10 ms, at leaves that are all called from one place."""
    words = [0, 3, 0, 10000, 0]
    for leaf, count in counts.items():
        words += [count, 2, leaf, 0x1801]
    Path(name).write_bytes(b"".join(struct.pack(form, word) for word in [*words, 0, 1, 0]) + MAP)
    return name


def test_gperftools_own_file_reads_as_pprof_reads_it():
    host = build_host("time/cpu_shares.c")
    run(host, 500, env=environment("libprofiler.so.0", CPUPROFILE="cpu", CPUPROFILE_FREQUENCY=250))
    text = pprof("-top", "-nodefraction=0", "-sample_index=samples", host, "cpu")
    theirs = {name: int(flat) for flat, name in re.findall(r"^ *(\d+) .*% +(\w+)$", text, re.M)}
    ours = flats("--raw", "--type", "samples", "cpu")
    names = ["half", "third", "fifth"]
    assert [ours[name] for name in names] == [theirs[name] for name in names]
    assert heaptally_json("top", "cpu")["total"] == sum(ours.values()) * 4 * MS


@pytest.mark.parametrize("form", ["<Q", ">Q", "<I", ">I"])
def test_any_size_and_order_of_words_reads(form):
    [trace] = heaptally_json("top", "--traces", gperftools_file("cpu", {0x1010: 7}, form))["traces"]
    assert (trace["value"], trace["stack"]) == (70 * MS, ["program+0x1010", "program+0x1800"])


def test_a_file_that_is_cut_off_is_refused():
    whole = Path(gperftools_file("cpu", {0x1010: 7})).read_bytes()
    Path("cpu").write_bytes(whole[:-len(MAP) - 24])
    assert "cut off" in refusal("top", "cpu")


def test_intervals_come_from_the_sample_counts():
    path = gperftools_file("cpu", {0x1010: 400, 0x1020: 100})
    heaptally("merge", path, gperftools_file("more", {0x1010: 1200}), "-o", "sum.pb.gz")
    for source, count in (path, 400), ("sum.pb.gz", 1600):
        for kind, step in ("cpu", 10 * MS), ("samples", 1):
            row = heaptally_json("top", "--type", kind, source)["rows"][0]
            assert row["flat"] == count * step
            assert row["high"] - row["low"] == pytest.approx(3.92 * math.sqrt(count) * step, 0.03)
    assert "sampled every 10.0 ms\ncpu: 5.00 s (95%: " in heaptally("top", path).stdout


def test_diff_tells_a_change_of_time_from_noise():
    before = gperftools_file("before", {0x1010: 400, 0x1020: 400})
    after = gperftools_file("after", {0x1010: 800, 0x1020: 410})
    rows = heaptally_json("diff", before, after)["rows"]
    assert [(row["delta"], row["significant"]) for row in rows] == [(4000 * MS, True),
                                                                    (100 * MS, False)]
    same = heaptally("diff", before, gperftools_file("same", {0x1010: 405, 0x1020: 400})).stdout
    assert not re.search(r"\d [KMG]?i?B\b|memory|heap|allocat", same), same
    assert "heap" in heaptally("leaks", before, after, status=2).stderr


def test_recordings_can_be_filtered_merged_and_listed_by_label():
    profile, _ = record_command("contention", "--", build_host("time/known_waits.c"), 4)
    [locks] = [label for label in heaptally_json("tags", "time.pb.gz")["labels"]
               if label["key"] == "lock"]
    assert {row["value"]: row["total"] for row in locks["values"]} == {
        lock: profile.total("delay", lock=lock) for lock in ("mutex", "rwlock")}
    assert list(flats("--tagfocus", "lock=rwlock", "time.pb.gz")) == ["want_rwlock"]
    heaptally("merge", "time.pb.gz", "time.pb.gz", "-o", "sum.pb.gz")
    merged = heaptally_json("top", "sum.pb.gz")
    assert merged["low"] < merged["total"] == 2 * profile.total("delay") < merged["high"]
    assert Profile("sum.pb.gz").types == ["contentions", "delay"]


def test_a_row_of_threads_is_the_library_call_that_the_program_made():
    def rows_once_asleep():
        heaptally("record", "--kind", "threads", sleeper.pid, "-o", "threads.pb.gz")
        is_asleep = Profile("threads.pb.gz").total("goroutine", under="clock_nanosleep")
        return is_asleep and flats("threads.pb.gz")

    with started("sleep", 1000) as sleeper:
        assert wait_for(rows_once_asleep) == {"nanosleep": 1}


def test_threads_of_a_command_are_taken_after_the_seconds():
    words = ["record", "--kind", "threads", "-o", "threads.pb.gz", "--seconds"]
    assert "ended before" in heaptally(*words, "1h", "--", "true", status=2).stderr
    with agent(*words, "10ms", "--", "cat") as recorder:
        recorder.wait_to_say("wrote")
        recorder.process.stdin.close()
        recorder.end()
    assert Profile("threads.pb.gz").total("goroutine") == 1
