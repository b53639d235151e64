"""`jeprof --raw` and folded stacks, which are read, and two formats that are refused by name."""
import gzip
import http.server
import shutil
import threading
from pathlib import Path

import pytest

from support import (JEMALLOC, build_host, environment, flats, heaptally, heaptally_json, refusal,
                     run)

FOLDED = "main;load;parse 4096\nmain;serve 100\nmain;load;parse 4\n"
WITH_NAMES = """--- symbol
binary=/usr/bin/server
0x0000000000401100 Table::insert--Cursor::operator----grow
0x0000000000401200 main
0x0000000000401300 ??
---
--- heap
heap_v2/0
  t*: 3: 3000 [0: 0]
@ 0x401101 0x401201 0x401301
  t*: 3: 3000 [0: 0]
"""


def saved_as(text, way):
    data = {"plain": text, "crlf": text.replace("\n", "\r\n"), "marked": "\ufeff" + text,
            "spaced": "\n" + text.replace("\n", " \n\n"), "gzipped": text}[way].encode()
    Path("input").write_bytes(gzip.compress(data) if way == "gzipped" else data)
    return "input"


WAYS = ["plain", "crlf", "marked", "spaced", "gzipped"]


def jeprof_raw(program, heap):
    """jeprof writes this form only of a profile that it has fetched."""
    Path("pprof").mkdir()
    shutil.copy(heap, "pprof/heap")
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/pprof/heap"
        env = environment(JEPROF_TMPDIR=Path.cwd(), no_proxy="*")
        return run("jeprof", "--raw", program, address, env=env).stdout


def test_jeprofs_raw_output_needs_no_binary():
    shutil.copy(build_host("other_allocators.cc"), "app")
    settings = "prof:true,prof_final:true,lg_prof_sample:14,prof_prefix:je"
    run("./app", env=environment(JEMALLOC, MALLOC_CONF=settings))
    heap = next(Path().glob("je.*.heap"))
    expected = flats(heap)
    Path("raw").write_text(jeprof_raw("app", heap))
    Path("app").unlink()
    found = flats("raw")
    assert expected["keep_large"] > 0
    for site in ("keep_small", "keep_large"):
        assert found[site] == expected[site]


@pytest.mark.parametrize("way", WAYS)
def test_a_table_of_names_gives_inlined_frames(way):
    done = heaptally("convert", saved_as(WITH_NAMES, way), "--to", "folded", "--raw")
    assert done.stdout == "<unknown>;main;Table::insert;Cursor::operator--;grow 3000\n"
    assert "memory map" not in done.stderr


@pytest.mark.parametrize("way", WAYS)
def test_folded_stacks_are_summed(way):
    report = heaptally_json("top", saved_as(FOLDED, way))
    rows = {row["name"]: (row["flat"], row["cum"]) for row in report["rows"]}
    assert report["total"] == 4200
    assert rows["parse"] == (4100, 4100) and rows["serve"] == (100, 100)


def test_folded_stacks_come_back_as_they_were_written():
    text = "main;Table::at 7\nmain;two words 12\n"
    done = heaptally("convert", "-", "--to", "folded", "--raw", input=text)
    assert sorted(done.stdout.splitlines()) == sorted(text.splitlines())


@pytest.mark.parametrize("text, cause", [
    (FOLDED * 3 + "main;load\n", "line 10: expected a folded stack"),
    ("main;load 10 20\n", "two counts"),
    ("main 18446744073709551615\n", "too large"),
])
def test_bad_folded_stacks_name_the_cause(text, cause):
    assert cause in refusal("top", "-", input=text)


def test_massifs_file_is_refused_by_name():
    run("valgrind", "-q", "--tool=massif", "--massif-out-file=out", "/bin/true")
    assert "massif's file" in refusal("top", "out")


@pytest.mark.parametrize("packer", ["cat", "gzip", "zstd"])
def test_heaptracks_file_is_refused_by_name(packer):
    start = b"v 10400 3\nX /bin/true\nI 1000 5dc3a2\n"
    Path("out").write_bytes(run(packer, input=start, encoding=None, errors=None).stdout)
    assert "heaptrack's file" in refusal("top", "out")
