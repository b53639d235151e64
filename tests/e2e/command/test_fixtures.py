"""Ledgers and profiles of each version open whole, for ever. Never make these files anew.

Those of version 1 come from puppet.c with HEAPTALLY_LABELS=service=api. At rate 1 it held 10
blocks of 1,000 bytes and freed 4, churned 5 of 100, and held 3 of 200 under tenant=acme. At rate
4,096 it churned one of 2 MiB, and held four of 8,192 bytes, each of which weighs 8,192 / (1 -
e^-2).

Those of version 2 come from a Python script, with the same labels. At rate 1, `hold` kept 6 blocks
of 1,000 bytes and `churn` freed 5 of 700 at once. `map_pages` kept a mapping of 3 MiB under
tenant=acme and touched one page of it, and `map_briefly` made one of 64 MiB and unmapped it.
"""
import gzip
import struct
from pathlib import Path

import pytest

from fixtures import BLOCK_BYTES, LEDGER, LEDGER_2, PROFILE, PROFILE_2, ledger_blocks, smallest_core
from puppet import contents, dumped
from support import MIB, flats, heaptally_json, refusal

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


@pytest.mark.parametrize("source", [LEDGER_2, "core", PROFILE_2])
def test_version_2_opens_whole(source):
    Path("core").write_bytes(smallest_core(fixture=LEDGER_2).ljust(MIB, b"\0"))
    profile = dumped(source)
    assert profile.total() == profile.total(under="hold", service="api") == 6000
    assert profile.total("mapped_space", under="map_pages", tenant="acme") == 3 * MIB
    assert profile.total("temporary_objects", under="churn", smallest=700, lifetime=420) > 0
    assert profile.total("temporary_objects") == profile.total("freed_objects") == 5
    assert "churn job.py:9" in [row["name"] for row in heaptally_json("lifetimes", source)["rows"]]


def test_version_2_keeps_the_peak_of_mappings_and_what_was_resident():
    assert dumped(LEDGER_2, "--peak").total("mapped_space", under="map_briefly") == 64 * MIB
    assert dumped(PROFILE_2).total("mapped_resident", under="map_pages") == 4096


def test_what_a_later_release_adds_is_passed_over():
    """It has a new flag, a longer header, a new kind of block and longer lifetimes records."""
    header, *blocks = ledger_blocks(LEDGER_2)
    header = bytearray(header[:3000] + b"later")
    header[111] |= 0x40
    struct.pack_into("<Q", header, 24, (len(blocks) + 2) * BLOCK_BYTES)
    [at] = [number for number, block in enumerate(blocks) if block[0] == 12]
    records = b"".join(blocks[at][start:start + 80] + b"a new field here"
                       for start in range(8, len(blocks[at]), 80))
    blocks[at] = struct.pack("<HHI", 12, 96, 8 + len(records)) + records
    blocks.append(struct.pack("<HHI", 999, 3, 16) + b"new kind")
    padded = [part.ljust(BLOCK_BYTES, b"\0") for part in [header, *blocks]]
    Path("later").write_bytes(b"".join(padded))
    assert contents(dumped("later")) == contents(dumped(LEDGER_2))
