"""A sample type that a profile lacks is absent from everything made of it, and never reads as 0."""
from pathlib import Path

import pytest

from agents import push_once, serving
from pprof_builder import HEAP_TYPES, Builder
from pprof_file import Profile
from profile_stores import CloudProfiler, Pyroscope
from puppet import puppet
from support import heaptally, heaptally_json, refusal

LIVE_TYPES = [name for name, _ in HEAP_TYPES[2:]]
MAPPED_TYPES = ["mapped_space", "mapped_resident"]


@pytest.fixture
def peak():
    with puppet() as host:
        host.do("first", 10, 1000)
        heaptally("dump", host.pid, "--peak", "-o", "peak.pb.gz")
        heaptally("dump", host.pid, "-o", "whole.pb.gz")
    return "peak.pb.gz"


@pytest.fixture
def live_only():
    return Builder(HEAP_TYPES[2:]).sample(["hold", "main"], [3, 300]).write("live.pb.gz")


def types_of(source):
    return [entry["type"] for entry in heaptally_json("info", source)["types"]]


def test_a_peak_has_no_allocated_totals(peak):
    assert "no sample type 'alloc_objects'" in refusal("top", "-t", "alloc_objects", peak)
    assert "no sample type 'alloc_space'" in refusal("diff", "-t", "alloc_space", peak, peak)
    assert types_of(peak) == LIVE_TYPES + MAPPED_TYPES
    assert "events: InuseSpace InuseObjects MappedSpace MappedResident\n" in heaptally(
        "convert", "--to", "callgrind", peak).stdout
    heaptally("merge", "whole.pb.gz", peak, "-o", "sum.pb.gz")
    assert types_of("sum.pb.gz") == LIVE_TYPES + MAPPED_TYPES


def test_the_file_of_a_peak_keeps_the_four_columns_in_place(peak):
    assert Profile(Path(peak).read_bytes()).types[:4] == [name for name, _ in HEAP_TYPES]


@pytest.mark.parametrize("source", ["peak", "live_only"])
def test_serve_leaves_out_what_a_file_lacks(source, request):
    with serving(request.getfixturevalue(source)) as server:
        metrics = server.get("/metrics").body.decode()
        assert "\nheaptally_live_bytes " in metrics and "allocated" not in metrics
        assert list(server.profile("heap").samples[0].values) == LIVE_TYPES
        assert server.get("/debug/pprof/allocs").status == 404


def test_a_served_heap_has_only_the_four_columns():
    Builder([*HEAP_TYPES, ("other", "bytes")]).sample(["hold"], 7).write("wide.pb.gz")
    with serving("wide.pb.gz") as server:
        assert list(server.profile("heap").samples[0].values) == [n for n, _ in HEAP_TYPES]


def test_a_push_leaves_out_what_a_file_lacks(peak):
    Path("token").write_text("x")
    with Pyroscope() as store, CloudProfiler() as cloud:
        push_once(peak, store)
        push_once(peak, cloud, "--protocol", "cloud-profiler", "--project", "my-project",
                  "--token-file", "token")
    assert [upload.profile.types for upload in store.uploads] == [LIVE_TYPES]
    assert [upload.kind for upload in cloud.uploads] == ["HEAP"]


def test_another_tools_names_for_what_is_live_are_served_as_ours():
    types = [("objects", "count"), ("space", "bytes")]
    with serving(Builder(types).sample(["hold"], [3, 300]).write("node.pb.gz")) as server:
        metrics = server.get("/metrics").body.decode()
    assert "\nheaptally_live_bytes 300\n" in metrics and "allocated" not in metrics
