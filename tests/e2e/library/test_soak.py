"""Everything at once, at rate 1. `./dev soak` runs it for longer, through SOAK_SECONDS."""
import json
import os
import subprocess
import time
from pathlib import Path

from hazards import SURE, build_twin_plugins
from pprof_file import Profile
from support import KIB, TIME_LIMIT, build_host, profiled, started

SECONDS = round(float(os.environ.get("SOAK_SECONDS", 3)))
OWN_LEAVES = ["exchange_block", "first_allocator", "other_allocator", "churn"]


def check_dump_in_flight(profile):
    assert all(value >= 0 for sample in profile.samples for value in sample.values.values())
    assert not [sample.stack for sample in profile.samples if "[overflow]" in sample.stack]
    # A dump is not one instant, so a block may be seen along with the one that took its place.
    assert profile.total("inuse_objects", leaf="exchange_block") < 4 * 1024


def test_nothing_is_left_live_and_every_allocation_is_counted():
    deadline = time.monotonic() + SECONDS + TIME_LIMIT
    with started(build_host("soak.c"), SECONDS, *build_twin_plugins(), stderr=subprocess.PIPE,
                 env=profiled(rate=1, out="latest.pb.gz", interval="250ms", memory="32M")) as soak:
        while True:
            try:
                output, errors = soak.communicate(timeout=10)
                break
            except subprocess.TimeoutExpired:
                assert time.monotonic() < deadline, "the soak hangs"
                check_dump_in_flight(Profile("latest.pb.gz"))
    assert (soak.returncode, errors) == (0, "")
    print(output)
    truth, final = json.loads(output), Profile("final.pb.gz")
    for name in "latest.pb.gz", "called.pb.gz", "child.pb.gz":
        check_dump_in_flight(Profile(name))

    assert [final.total("inuse_objects", leaf=leaf) for leaf in OWN_LEAVES] == [0] * 4
    assert final.total() < 32 * KIB, "more than glibc keeps for cached stacks and the loader"
    assert final.total("alloc_objects", leaf="exchange_block") == truth["objects"]
    assert final.total("alloc_space", leaf="exchange_block") == truth["bytes"]
    calls = truth["plugin_calls"]
    for leaf, count in ("first_allocator", calls - calls // 2), ("other_allocator", calls // 2):
        assert final.total("alloc_space", leaf=leaf, under="repeat") == count * SURE
    assert int(final.facts["samples_dropped"]) == 0
    assert truth["peak_resident_kib"] < 256 * KIB
    # A child that calls _exit during a timer dump leaves a temporary file, but the parent may not.
    assert not list(Path().glob(f".*{final.facts['run']}*"))
