"""heaptally merge and heaptally convert, against pprof and callgrind_annotate."""
import os
import re
import struct
from collections import Counter
from pathlib import Path

import pytest

from pprof_builder import Builder
from pprof_file import Profile
from pprof_oracle import pprof
from support import (COMMAND, HOSTS, build_host, dumps_in, heaptally, heaptally_json, profiled,
                     run)


def workers(folder="dumps", **settings):
    os.mkdir(folder)
    run(build_host("prefork_heap.c"), env=profiled(at_exit=1, out=folder, **settings))
    assert len(dumps_in(folder)) == 4
    return dumps_in(folder)


def merged(*inputs):
    heaptally("merge", *inputs, "-o", "sum.pb.gz")
    return Profile("sum.pb.gz")


def made_up(path, samples, kind="inuse_space", comments=()):
    """Writes a profile with one column. A sample is (names from the leaf, value, born or 0)."""
    builder = Builder([(kind, "bytes")])
    for comment in comments:
        builder.set(13, comment)
    for stack, value, born in samples:
        builder.sample(stack, value, **({"born": born} if born else {}))
    return builder.write(path)


def stated_variance(profile, leaf, kind):
    """Sums a function's variances from the comment that dump/profile/variance.h describes."""
    total, at, width = 0, 0, len(profile.types)
    for entry in profile.facts["variance"].split()[1:]:
        gap, bits = (int(part, 16) for part in entry.split(":"))
        at += gap
        if profile.samples[at // width].stack[0] == leaf and profile.types[at % width] == kind:
            total += struct.unpack("d", struct.pack("Q", bits << 32))[0]
    return total


def variance_of_draws(dumps, leaf):
    """Each live sample is one draw, however many of the dumps hold it."""
    draws = Counter((profile.facts["started"], sample.labels["born"], sample.values["inuse_space"])
                    for profile in map(Profile, dumps) for sample in profile.samples
                    if sample.stack[0] == leaf and "born" in sample.labels)
    assert draws
    return sum(times ** 2 * weight * (weight - 1000) for (_, _, weight), times in draws.items())


def test_sums_as_pprof_does_wherever_modules_were_loaded():
    dumps = workers("a", rate="16K", labels="zone=a") + workers("b", rate="64K", labels="zone=b")
    ours = merged("a", "b")
    pprof("-proto", "-symbolize=none", "-output", "theirs.pb.gz", *dumps)
    theirs = Profile("theirs.pb.gz")

    def by_stack(profile):
        sums = Counter()
        for sample in profile.samples:
            key = (*sample.stack, sample.labels["zone"], sample.labels.get("bytes"))
            for kind, value in sample.values.items():
                sums[key, kind] += value
        return sums

    assert by_stack(ours) == by_stack(theirs)
    assert (ours.period, ours.time_ns) == (theirs.period, theirs.time_ns)
    assert len({tuple(s.addresses) for s in ours.samples if s.stack[0] == "in_worker"}) == 1
    assert ours.mappings[0].file.endswith("prefork_heap")
    pprof("-top", "sum.pb.gz")


def test_what_workers_inherit_counts_as_one_draw():
    dumps = workers("a", rate="16K") + workers("b", rate="64K")
    profile = merged(*dumps)
    for leaf in "before_fork", "in_worker":
        assert stated_variance(profile, leaf, "inuse_space") == pytest.approx(
            variance_of_draws(dumps, leaf), rel=1e-4)
    assert stated_variance(profile, "before_fork", "alloc_space") == pytest.approx(
        variance_of_draws(dumps, "before_fork"), rel=1e-3)
    assert not profile.warnings


def test_a_sum_can_be_summed_again():
    a, b = workers("a", rate="16K"), workers("b", rate="64K")
    heaptally("merge", "a", "-o", "a.pb.gz")
    profile = merged("a.pb.gz", "b")
    assert profile.facts["merged"] == "8"
    assert stated_variance(profile, "before_fork", "inuse_space") == pytest.approx(
        variance_of_draws(a + b, "before_fork"), rel=1e-4)


def test_one_process_twice_is_no_more_certain_and_is_warned_of():
    dump = workers(rate="16K")[0]
    profile = merged(dump, dump)
    assert stated_variance(profile, "in_worker", "inuse_space") == pytest.approx(
        4 * variance_of_draws([dump], "in_worker"), rel=1e-4)
    assert "counted more than once" in profile.warnings[0]


def test_keeps_only_the_facts_that_are_still_true():
    profile = merged(*workers("a", rate="16K"), *workers("b", rate="64K"))
    assert set(profile.facts) == {"merged", "program", "host", "finest_rate", "coarsest_rate",
                                  "variance", "samples_dropped", "ending"}
    assert (profile.facts["finest_rate"], profile.facts["coarsest_rate"]) == ("16384", "65536")
    assert not any("born" in sample.labels for sample in profile.samples)
    other = made_up("other", [(["f"], 1, 0)], comments=["program=other", "warning=it was cut"])
    profile = merged("a", other)
    assert set(profile.facts) <= {"merged", "warning", "variance", "samples_dropped", "ending"}
    assert profile.types == ["inuse_space"]
    assert profile.total() == 1 + sum(Profile(dump).total() for dump in dumps_in("a"))
    assert "it was cut" in profile.warnings and "alloc_space is left out" in str(profile.warnings)


def test_a_thousand_files_need_no_more_memory_than_ten():
    files = [made_up(f"{n}.pb.gz",
                     [([f"f{i % 50}", "main"], 8, 1 + n * 100 + i) for i in range(100)],
                     comments=[f"run={n:032}", f"started={n}"]) for n in range(1000)]

    def peak_kib(inputs):
        done = run("/usr/bin/time", "-f", "%M", COMMAND, "merge", *inputs, "-o", "sum.pb.gz")
        return int(done.stderr)

    assert peak_kib(files[:10]) + 1024 > peak_kib(files)
    profile = Profile("sum.pb.gz")
    assert len(profile.samples) == 50 and profile.total() == 1000 * 100 * 8


@pytest.mark.parametrize("bad, cause", [
    (lambda: made_up("bad", [(["f"], 1, 0)], kind="cpu"), "no sample type in common"),
    (lambda: made_up("bad", [(["f"], 2 ** 62 - 1, 0)]), "limit"),
    (lambda: "bad", "No such file"),
])
def test_a_bad_file_leaves_the_output_as_it_was(bad, cause):
    Path("out").write_text("precious")
    done = heaptally("merge", made_up("good", [(["f"], 1, 0)]), bad(), "-o", "out", status=2)
    assert re.fullmatch(f"heaptally: bad: .*{cause}.*\n", done.stderr)
    assert Path("out").read_text() == "precious"


def test_folded_stacks_are_the_profiles():
    dump = workers(rate=1)[0]
    lines = heaptally("convert", dump, "--to", "folded", "--type", "alloc_objects").stdout
    stacks = dict(line.rsplit(" ", 1) for line in lines.splitlines())
    assert sum(map(int, stacks.values())) == Profile(dump).total("alloc_objects")
    assert ";main;in_worker 2000\n" in lines and ";main;ping;pong;ping 1\n" in lines


def test_no_name_can_break_a_folded_line():
    made_up("odd", [(["page 12", "a;b\nc"], 5, 0), ([], 7, 0), (["strdup", "own"], 9, 0)])
    assert heaptally("convert", "odd", "--to", "folded").stdout.splitlines() == [
        "own 9", "[no stack] 7", "a:b\\x0ac;page_12 5"]
    assert "own;strdup 9" in heaptally("convert", "odd", "--to", "folded", "--raw").stdout


def annotated(*flags):
    done = run("callgrind_annotate", "--threshold=100", "--show-percs=no", *flags, "out")
    assert not done.stderr
    return done.stdout


def first_costs(report):
    rows = re.findall(r"^ *([\d,]+) [\d,. ]*  (?:\S*?:)?(PROGRAM TOTALS|\S+)", report, re.M)
    return {name: int(cost.replace(",", "")) for cost, name in rows}


@pytest.mark.parametrize("kind", ["inuse_space", "alloc_objects"])
def test_callgrind_annotate_reports_our_figures(kind):
    dump = workers(rate=1)[0]
    heaptally("convert", dump, "--to", "callgrind", "--type", kind, "-o", "out")
    top = heaptally_json("top", dump, "--type", kind, "--cum")
    flat, cum = first_costs(annotated()), first_costs(annotated("--inclusive=yes"))
    assert flat["PROGRAM TOTALS"] == cum["[all]"] == top["total"]
    assert {"ping", "pong", "main"} <= {row["name"] for row in top["rows"]}
    for row in top["rows"]:
        assert (flat.get(row["name"], 0), cum[row["name"]]) == (row["flat"], row["cum"])


def test_callgrind_annotate_finds_the_source_lines():
    heaptally("convert", workers(rate=1)[0], "--to", "callgrind", "--lines", "-o", "out")
    report = annotated("--auto=yes", f"--include={HOSTS}")
    assert len(re.findall(r"^ *2,000,000 .* keep\(malloc\(OBJECT_BYTES\)\);", report, re.M)) == 2


def test_callgrind_is_refused_what_it_cannot_hold():
    made_up("delta", [(["f"], -5, 0)])
    done = heaptally("convert", "delta", "--to", "callgrind", "-o", "out", status=2)
    assert "delta: has negative values" in done.stderr and not Path("out").exists()


def test_pprof_output_is_filtered_and_keeps_the_rest():
    dump = workers(rate="16K")[0]
    heaptally("convert", dump, "--to", "pprof", "--focus", "in_worker", "-o", "out")
    assert Profile("out").samples == [s for s in Profile(dump).samples if "in_worker" in s.stack]
    assert "--to" in heaptally("convert", dump, status=2).stderr
