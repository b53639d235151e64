"""The Python names of holders, and what the other reports make of Python's small objects."""
import contextlib
import re
from pathlib import Path

import pytest

from python_holders import answers_in, findings_in, misses
from pythons import PYTHON, SCRIPTS, is_free_threaded, python_environment, skip_if_free_threaded
from scans import check
from support import MIB, environment, flats, heaptally, heaptally_json, run, started

KNOWN = SCRIPTS / "known_holders.py"


@contextlib.contextmanager
def waiting(*words, **settings):
    with started(PYTHON, *words, env=python_environment(**settings)) as process:
        assert process.stdout.readline() == "ready\n"
        yield process.pid


def script(text):
    return "-c", f"import os, sys\n{text}\nprint('ready', flush=True)\nsys.stdin.read()"


def roots_in(report):
    return {holder["root"] for row in report["rows"] for holder in row["holders"]}


@pytest.mark.parametrize("way", ["running", "malloc", "core"])
def test_each_way_of_keeping_an_object_has_its_name(way):
    skip_if_free_threaded()
    with waiting(KNOWN, rate=512, allocator="malloc" if way == "malloc" else "default") as pid:
        if way == "core":
            run("gcore", pid)
        # A recycled object may have been made by another site.
        found = findings_in(f"core.{pid}" if way == "core" else pid, "--tagignore", "recycled=1")
    answers = answers_in(KNOWN)
    assert len(answers) == KNOWN.read_text().count("def site_")
    assert misses(found, answers) == {}
    assert {site for site in found if found[site]["lost"]} == {
        site for site in answers if answers[site] == "^lost$"}


def test_the_table_and_the_labels():
    skip_if_free_threaded()
    with waiting(KNOWN, rate=512) as pid:
        heaptally("dump", "--holders", pid, "-o", "now.pb.gz")
        types = flats(pid, "--by", "type", "--focus", "site_global_list|site_extensions_buffer")
    table = heaptally("holders", "now.pb.gz", "--show", "^site_", "-n", 0).stdout
    for line in [r"global_list .* held by known_holders\.TICKETS \(list of 400\) -> Ticket",
                 r"site_cycle .* doubtful: uncollected cycle",
                 r"site_missing_release .* lost, never released"]:
        assert re.search(line, table), table
    assert types["array"] == pytest.approx(400 * 2100, rel=0.2)  # with the buffers that they own
    assert types["str"] == pytest.approx(400 * 445, rel=0.3) and types["Ticket"]
    assert not [name for name in flats("now.pb.gz", "--by", "holder", "-n", 0) if "s3cret" in name]


def test_a_label_of_the_programs_own_keeps_its_name():
    skip_if_free_threaded()
    with waiting(*script("import heaptally\nwith heaptally.label(type='order'):\n"
                         "    KEPT = bytes(5_000_000)")) as pid:
        heaptally("dump", "--holders", pid, "-o", "now.pb.gz")
    assert flats("now.pb.gz", "--by", "type")["order"] > 5e6


def test_what_moves_is_not_lost():
    skip_if_free_threaded()
    with waiting(SCRIPTS / "moving.py", rate="4K") as pid:
        assert [heaptally_json("holders", pid)["lost"] for _ in range(4)] == [0] * 4


def test_a_master_with_its_workers():
    skip_if_free_threaded()
    text = """SHARED = [str(n).rjust(400) for n in range(20_000)]
ready, done = os.pipe()
for _ in range(2):
    if os.fork() == 0:
        OWN = {n: str(n).rjust(400) for n in range(10_000)}
        os.write(done, b".")
        sys.stdin.read()
        os._exit(0)
    os.read(ready, 1)"""
    with waiting(*script(text), rate="4K") as pid:
        heaptally("dump", "--all", "--holders", pid, "-o", "all.pb.gz")
    held = flats("all.pb.gz", "--by", "holder")
    assert held["__main__.SHARED"] == pytest.approx(9.1e6, rel=0.15)
    assert held["__main__.OWN"] == pytest.approx(10.1e6, rel=0.15)


def test_the_variables_of_an_interpreter_that_cannot_be_read_are_not_guessed():
    with waiting("-X", "dev", *script("KEPT = bytes(5_000_000)"), allocator="") as pid:
        report = heaptally_json("holders", pid)
    assert not [root for root in roots_in(report) if "KEPT" in root] and not report["lost"]
    reason = "layout of this Python's objects" if is_free_threaded() else "debug hooks"
    assert [text for text in report["warnings"] if "no Python names" in text and reason in text]


def test_the_setting_leaves_the_holders_to_the_c_scan():
    skip_if_free_threaded()
    with waiting(*script("KEPT = bytes(5_000_000)"), python=0) as pid:
        report = heaptally_json("holders", pid)
    assert report["held"] > 5e6 and "__main__.KEPT" not in roots_in(report)


def test_check_finds_a_missing_release_only_if_asked():
    skip_if_free_threaded()
    argv = PYTHON, "-S", "-c", """import ctypes, os
def forget():
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(str(os.getpid()).rjust(400)))
for _ in range(20):
    forget()
os._exit(0)"""
    assert not check(*argv, status=0)["losses"]
    losses = check(*argv, env=environment(HEAPTALLY_PYTHON=1))["losses"]
    assert sum(loss["objects"] for loss in losses if "forget" in str(loss["stack"])) >= 15


def test_a_row_of_recycled_objects_is_marked_and_led_by_its_holder():
    skip_if_free_threaded()
    Path("dumps").mkdir()
    with waiting(SCRIPTS / "recycling.py", rate="32K") as pid:
        heaptally("dump", "--holders", pid, "-o", "now.pb.gz")
    for command in "top", "diff", "leaks":
        rows = {row["name"].split()[0].partition(".")[0].replace("<listcomp>", "render"): row
                for row in reversed(heaptally_json(command, "dumps")["rows"][:3])}
        assert rows["render"]["recycled"] and not rows["audit"]["recycled"]
        assert command != "leaks" or rows["audit"]["verdict"] == "leak"
        assert "Python recycles" in heaptally(command, "dumps").stdout
    assert re.search(r"MiB  held by recycling\.SEEN \(list of 140,000\) -> dict.*\n"
                     r" +first made by \S+ recycling.py:11 \(recycled\)",
                     heaptally("leaks", "dumps", "now.pb.gz").stdout)


@pytest.mark.parametrize("settings", [{}, {"mappings": 0}], ids=str)
def test_the_account_counts_small_objects_once(settings):
    skip_if_free_threaded()
    text = "KEPT = [str(n).rjust(351) for n in range(250_000)]\ndel KEPT[::2]"
    with waiting(*script(text), rate="16K", **settings) as pid:
        memory = heaptally_json("info", pid)["memory"]
    lines, half = memory["lines"], pytest.approx(50e6, abs=12 * MIB)
    assert lines["live"] == half and lines["unplaced"] == 0
    if settings:
        assert lines["other_anonymous"] == half
    else:
        assert lines["python_pools"] == half
        assert lines["mappings"] < MIB and lines["other_anonymous"] < 6 * MIB


def test_why_calls_a_loss_doubtful_if_it_has_no_time_to_search_again():
    skip_if_free_threaded()
    [faketime] = Path("/usr/lib").glob("*/faketime/libfaketime.so.1")
    racing = environment(preload=faketime, FAKETIME="+0 x100000")
    with waiting(*script("import ctypes\nfor number in range(100_000):\n    ctypes.pythonapi."
                         "Py_IncRef(ctypes.py_object(str(number).rjust(400)))")) as pid:
        sure, hurried = heaptally_json("why", pid), heaptally_json("why", pid, env=racing)
    assert sure["findings"][0]["kind"] == "lost" and "no time" not in str(sure)
    assert "lost" not in {finding["kind"] for finding in hurried["findings"]}
    assert "no time to make sure" in str(hurried["warnings"])
    assert "Nothing is lost" not in str(hurried) and hurried["summary"] != "No trouble found."
