"""The calls of heaptally.h: snapshots, periodic callbacks, labels and the peak."""
import re

import pytest

from pprof_file import Profile
from support import BUILD, build_host, dump_by_signal, dumps_in, profiled, run, started

LINKED = [f"-L{BUILD}", "-lheaptally", f"-Wl,-rpath,{BUILD}"]
OPTIONAL = ["-DHEAPTALLY_OPTIONAL", "-fno-pie", "-no-pie"]


@pytest.mark.parametrize("flags, env", [
    (LINKED, {"HEAPTALLY_RATE": "1"}),
    (OPTIONAL, profiled(rate=1)),
], ids=["linked", "preloaded"])
def test_snapshots(flags, env):
    stack = run(build_host("uses_snapshots.c", *flags), env=env).stdout.split()
    assert stack[:2] == ["big_site", "main"] and stack[-1] == "_start"
    assert re.fullmatch(r"libc\.so\.6\+0x[0-9a-f]+", stack[2])
    written = Profile("written.pb.gz")
    assert written.total(leaf="big_site") == 2_000_000
    assert written.samples == Profile("encoded.pb.gz").samples
    assert written.total("alloc_space") == Profile("dumped.pb.gz").total("alloc_space")


def test_the_calls_fail_softly_without_the_library():
    assert run(build_host("uses_snapshots.c", *OPTIONAL)).stdout == "no profiler\n"


def test_periodic_callbacks_and_a_dump_past_a_stuck_one():
    with started(build_host("uses_periodic.c"), env=profiled(rate=1)) as host:
        assert host.stdout.readline() == "a callback is stuck\n"
        assert Profile(dump_by_signal(host.pid)).facts["reason"] == "signal"
        host.stdin.close()
        assert host.wait(timeout=120) == 0


def labels_by_size(**settings):
    run(build_host("uses_labels.cc"), env=profiled(rate=1, **settings))
    profile = Profile("labels.pb.gz")
    return profile, {
        sample.labels["bytes"]: {k: v for k, v in sample.labels.items() if isinstance(v, str)}
        for sample in profile.samples if 5000 < sample.labels.get("bytes", 0) < 5100
    }


def test_labels_nest_hide_and_move_between_threads():
    profile, labels = labels_by_size()
    assert labels == {
        5001: {},
        5002: {"tenant": "acme"},
        5003: {"tenant": "globex", "route": "/cart", "service": "inner"},
        5004: {"tenant": "globex", "service": "inner"},
        5005: {"tenant": "acme"},
        5006: {},
        5007: {"tenant": "acme", "long": "y" * 1500},
        5008: {"tenant": "acme"},
        5010: {"request": "42"},
        5011: {"pool": "io"},
    }
    assert profile.total("alloc_space", request="42") == 5009 + 5010


def test_labels_from_the_environment():
    profile, labels = labels_by_size(labels=" service = api, version=1.2,", thread_names=1)
    assert labels[5001] == {"service": "api", "version": "1.2", "thread": "first"}
    assert labels[5003]["service"] == "inner"
    assert labels[5010] == {"service": "api", "version": "1.2", "thread": "pool", "request": "42"}
    assert profile.total("alloc_space", version="1.2") == profile.total("alloc_space")


def test_endless_ids_give_way_and_crowd_out_no_stack():
    run(build_host("uses_labels.cc"), "passing", env=profiled(rate=1, memory="2M"))
    profile = Profile("labels.pb.gz")
    assert profile.total("alloc_objects", under="serve_request") == 300_000
    live = {int(s.labels["request"]) for s in profile.samples
            if "serve_request" in s.stack and s.values["inuse_space"]}
    assert live == set(range(0, 300_000, 10_000))
    assert profile.total(under="_ZL12late_stack_1v") == 6001
    assert profile.total(under="_ZL12late_stack_2v", tenant="late") == 6002
    assert ["old labels" in warning for warning in profile.warnings] == [True]


def test_more_live_labels_than_fit_are_dropped_and_their_bytes_kept():
    run(build_host("uses_labels.cc"), "leaking", env=profiled(rate=1, memory="2M"))
    profile = Profile("labels.pb.gz")
    assert profile.total(under="serve_request") == 900_000
    assert profile.total(under="_ZL12late_stack_2v") == 6002
    assert any("room for labels was full" in warning for warning in profile.warnings)


def test_the_peak_is_exact_at_rate_one():
    run(build_host("has_a_peak.c"), env=profiled(rate=1, peak=1))
    sites = ["lasting", "before_the_peak", "growing", "at_the_peak", "after_the_peak"]
    first, second = Profile("first.pb.gz"), Profile("second.pb.gz")
    assert [first.total(leaf=site) for site in sites] == [1_000_000, 0, 4_000_000, 6_000_000, 0]
    assert first.total("inuse_objects", phase="load") == 3
    assert first.total() == int(first.facts["peak_bytes"])
    assert 0 < int(first.facts["peak"]) < int(first.facts["uptime"]) - 50_000_000
    at_exit = Profile(dumps_in()[-1])
    for profile in (second, at_exit):
        assert [profile.total(leaf=site) for site in sites] == [1_000_000, 0, 0, 0, 500_000]
    assert at_exit.facts["reason"] == "exit"
