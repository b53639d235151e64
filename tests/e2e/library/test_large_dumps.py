"""A large ledger is dumped in parts, which must add up to what reading it whole gives."""
from support import build_host, heaptally, heaptally_json, profiled, run

TYPES = ["alloc_space", "inuse_space", "freed_objects", "mapped_space"]


def contents(dump):
    """Its stacks, its totals with their intervals and labels, and its count of samples."""
    folded = [heaptally("convert", "--to", "folded", "--type", kind, dump).stdout for kind in TYPES]
    stacks = [sorted(text.splitlines()) for text in folded]
    rows = [heaptally_json("top", "--type", kind, "--by", "tenant", dump)["rows"] for kind in TYPES]
    assert all(rows) and len(rows[0]) == 3
    return stacks, rows, heaptally_json("info", dump)["samples_live"]


def test_a_dump_in_parts_says_the_same_in_a_fraction_of_the_memory():
    # At this rate nearly every allocation is picked, and yet each has a variance.
    done = run(build_host("large_ledger.c"), env=profiled(rate=32, seed=1))
    streamed_kib, whole_kib = map(int, done.stdout.split())
    assert streamed_kib < whole_kib / 2
    assert contents("streamed") == contents("whole")

    busy, still = heaptally_json("top", "busy"), heaptally_json("top", "whole")
    assert busy["rows"][0]["name"] == "allocate" and busy["total"] >= still["total"]
