"""What cpython/ takes each version's layout to be, against that version's own headers."""
import json
import re
import struct
import zlib

import pytest

from pythons import layout_facts, numbers_in
from support import ROOT, build_host, run

FIXTURE = ROOT / "tests/fixtures/python_layouts.jsonl"
RECORDED = [json.loads(line) for line in FIXTURE.read_text().splitlines()]


def layout_for(runtime, version, status=0):
    sources = "".join(path.read_text() for path in sorted((ROOT / "cpython").glob("*.[ch]")))
    program = build_host("python/show_layout.c", f"-DSOURCES={zlib.crc32(sources.encode())}")
    done = run(program, re.search(r"\.(\d+)", version)[1], encoding=None, errors=None,
               input=struct.pack(f"{len(runtime)}Q", *runtime), status=status)
    return numbers_in(done.stdout.decode())


@pytest.mark.parametrize("facts", [None, *RECORDED],
                         ids=["installed", *(facts["version"] for facts in RECORDED)])
def test_the_layout_is_that_of_the_headers(facts):
    facts = facts or layout_facts()
    found = layout_for(facts["runtime"], facts["version"])
    assert {name: found.get(name) for name in facts["offsets"]} == facts["offsets"]
    assert ("tuple_items" in found) == ("t" not in facts["version"])


def test_a_later_version_has_frames_but_no_objects():
    cookie, version, *rest = RECORDED[-1]["runtime"]
    found = layout_for([cookie, version + (10 << 16), *rest], "3.99")
    assert found["code.name"] == RECORDED[-1]["offsets"]["code.name"] and "tuple_items" not in found


def test_a_table_of_another_shape_is_refused():
    cookie, *rest = RECORDED[-1]["runtime"]
    assert layout_for([cookie, *reversed(rest)], "3.99", status=1) == {}
