"""The ledger is valid at every instant: whenever a busy host is killed or read."""
import os
import random
import re
import struct
import time
from collections import namedtuple
from pathlib import Path

from puppet import dumped, ledger_of
from support import build_host, profiled, started

# For the full run: TEST_KILLS=1000 TEST_READS=1000 ./dev test tests/e2e/library/test_busy_ledger.py
KILLS = int(os.environ.get("TEST_KILLS", 40))
READS = int(os.environ.get("TEST_READS", 200))

Count = namedtuple("Count", "alloc_objects alloc_bytes live_objects live_bytes freeing allocating")


def busy_host(**settings):
    env = profiled(rate=1, memory="1M", **settings)
    return started("nice", build_host("busy_heap.c"), "books", env=env)


def own_counts():
    """Each thread's count before its last operation, and what that operation was."""
    for current, *words in struct.iter_unpack("<13Q", Path("books").read_bytes()):
        yield Count(*words[6 * current:6 * current + 6])


def check_against_own_counts(profile):
    for number, count in enumerate(own_counts()):
        def total(kind):
            return profile.total(kind, under=f"thread_{number}")

        adds_one, frees_one = int(count.allocating > 0), int(count.freeing > 0)
        assert total("alloc_space") - count.alloc_bytes in (0, count.allocating)
        assert total("alloc_objects") - count.alloc_objects in (0, adds_one)
        change = (total("inuse_space") - count.live_bytes,
                  total("inuse_objects") - count.live_objects)
        assert change in ((0, 0), (count.allocating, adds_one), (-count.freeing, -frees_one),
                          (count.allocating - count.freeing, adds_one - frees_one))


def check_records(profile):
    """Each record's stack, size, weights and label must belong to one allocation."""
    checked = 0
    for sample in profile.samples:
        if not (leaf := re.fullmatch(r"(?:take|resize)_(\d+)", sample.stack[0] or "")):
            assert not any((name or "").startswith("thread_") for name in sample.stack), sample
            continue
        size, values = int(leaf[1]), sample.values
        assert any((name or "").startswith("thread_") for name in sample.stack), sample
        assert values["alloc_space"] == size * values["alloc_objects"] >= 0, sample
        assert values["inuse_space"] == size * values["inuse_objects"] >= 0, sample
        assert sample.labels.get("bytes", size) == size, sample
        if "job" in sample.labels:
            labelled_size, *ids = map(int, sample.labels["job"].split())
            assert labelled_size == size and ids == ids[:1] * (ids[0] % 16 + 1), sample
        checked += 1
    births = [sample.labels["born"] for sample in profile.samples if "born" in sample.labels]
    assert len(births) == len(set(births))
    return checked


def test_every_kill_leaves_a_ledger_that_matches_the_hosts_own_count():
    moments = random.Random(1)
    checked = 0
    for _ in range(KILLS):
        with busy_host(ledger=".") as host:
            host.stdout.readline()
            time.sleep(moments.uniform(0, 0.2) * moments.random() ** 2)
            host.kill()
            host.wait()
        ledger = ledger_of(host.pid)
        profile = dumped(ledger)
        checked += check_records(profile)
        check_against_own_counts(profile)
        ledger.unlink()
    assert checked > 0


def test_no_read_of_a_busy_process_has_a_torn_record():
    with busy_host() as host:
        assert [host.stdout.readline() for _ in range(2)] == ["starting\n", "running\n"]
        totals = []
        for _ in range(READS):
            profile = dumped(host.pid)
            check_records(profile)
            totals.append(profile.total("alloc_objects"))
    assert totals == sorted(totals) and totals[0] < totals[-1]
