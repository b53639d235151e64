"""Ledgers and profiles of version 1 open whole, for ever. Never make these files anew.

They come from puppet.c with HEAPTALLY_LABELS=service=api. At rate 1 it held 10 blocks of 1,000
bytes and freed 4, churned 5 of 100, and held 3 of 200 under tenant=acme. At rate 4,096 it churned
one of 2 MiB, and held four of 8,192 bytes, each of which weighs 8,192 / (1 - e^-2).
"""
import gzip
from pathlib import Path

import pytest

from fixtures import LEDGER, PROFILE, smallest_core
from puppet import dumped
from support import MIB, flats, refusal

SAMPLED_BYTES = 3 * 9474 + 9475


@pytest.fixture(params=["ledger", "core", "profile"])
def source(request):
    Path("core").write_bytes(smallest_core().ljust(MIB, b"\0"))
    return {"ledger": LEDGER, "core": "core", "profile": PROFILE}[request.param]


def test_it_opens_whole(source):
    profile = dumped(source)
    assert profile.total() == profile.total(service="api") == 6600 + SAMPLED_BYTES
    assert profile.total("alloc_space") == 11_100 + 2 * MIB + SAMPLED_BYTES
    assert profile.total("inuse_objects", bytes=1000) == 6
    assert profile.total(tenant="acme") == profile.total("alloc_space", tenant="acme") == 600
    assert len({tuple(sample.addresses) for sample in profile.samples}) == 7
    assert profile.mappings[0].file == "/srv/puppet"
    assert profile.mappings[0].build_id == "b1fbd948106a34918a8f99a057989d45f2604d6e"
    assert (profile.facts["program"], profile.facts["host"]) == ("puppet", "example")
    assert (profile.period, profile.facts["finest_rate"], profile.warnings) == (4096, "1", [])


def test_the_ledger_keeps_its_peak():
    assert dumped(LEDGER, "--peak").total() == 6600 + 2 * MIB


def test_the_profile_keeps_its_names_and_has_no_peak():
    assert flats(PROFILE) == {"hold_first": 6000, "hold_second": 600 + SAMPLED_BYTES}
    assert "holds no peak" in refusal("top", "--peak", PROFILE)


def test_a_damaged_gzipped_ledger_is_refused():
    packed = LEDGER.read_bytes()
    Path("cut.gz").write_bytes(packed[:-20])
    Path("flipped.gz").write_bytes(packed[:-8] + bytes(4) + packed[-4:])
    assert "cut.gz: cut off" in refusal("top", "cut.gz")
    assert "flipped.gz: damaged" in refusal("top", "flipped.gz")


def test_a_damaged_ledger_is_refused():
    ledger = bytearray(gzip.decompress(LEDGER.read_bytes()))
    ledger[32768] = 99
    Path("ledger").write_bytes(ledger)
    assert "ledger: the ledger is damaged" in refusal("top", "ledger")
