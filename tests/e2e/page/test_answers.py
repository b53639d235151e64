"""What the page shows beyond a heap's stacks, each only where the file has it."""
import contextlib
import re
from pathlib import Path

import pytest
from selenium.webdriver.support.select import Select

from browser import as_bytes
from pprof_builder import Builder
from puppet import puppet
from support import (MIB, PYTHON, build_host, dumps_in, flats, heaptally, heaptally_json, profiled,
                     run, started)

OPTIONAL_CARDS = ("#answer-card, #waits-card, #processes-card, #lifetimes-card, #other-types, "
                  "#key-python, #unexplained")


@contextlib.contextmanager
def storefront(folder, *arguments, rounds=8, requests=1000):
    """The service, after it has been dumped into the folder once in each round."""
    program = build_host("storefront.cc", "-DHEAPTALLY_OPTIONAL")
    with started(program, *arguments, env=profiled(rate="16K", seed=1)) as process:
        for number in range(rounds):
            print(requests, file=process.stdin, flush=True)
            process.stdout.readline()
            heaptally("dump", process.pid, "-o", f"{folder}/{number}.pb.gz")
        yield process


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    """Eight dumps, and a ninth with a scan."""
    folder = tmp_path_factory.mktemp("storefront")
    with storefront(folder) as process:
        heaptally("dump", process.pid, "--holders", "-o", folder / "9.pb.gz")
    return dumps_in(folder)


def answer(page):
    return {name: (badge, holder) for name, badge, holder in zip(
        page.texts("#answer .name"), page.texts("#answer .badge"), page.driver.execute_script(
            "return [...document.querySelectorAll('#answer .holder')].map((e) => e.innerText)"))}


def test_another_tools_heap_gets_none_of_them(page):
    page.report(Builder().sample(["grow"], MIB).write("heap"))
    assert page.texts(OPTIONAL_CARDS) == []


def test_without_a_scan_memory_is_only_growing(page, series):
    page.report(*series[:-1])
    assert answer(page)["open_session"] == answer(page)["render_page"] == ("growing", "")
    assert "--holders" in page.text("#answer-basis")
    assert not re.search("leak|lost", page.text("h2, .badge, .figure").lower())


def test_the_first_screen_says_what_is_lost_and_who_holds_the_rest(page, series):
    page.report(*series)
    rows = answer(page)
    assert rows["open_session"][0] == "lost" and rows["open_session"][1].startswith("lost, in cyc")
    assert rows["render_page"][0] == "held" and "g_storefront" in rows["render_page"][1]
    assert rows["render_page"][1] in heaptally("holders", series[-1]).stdout
    assert page.find("#chart").rect["y"] < 450
    page.click("lost", "#labels [aria-label=held] .name")
    assert max(page.selves(), key=lambda name: as_bytes(page.selves()[name])) == "open_session"
    assert "load_catalogue" not in page.rows() and "Not every dump" in page.text("#warnings")
    page.click("Clear filters")
    Select(page.find("#base")).select_by_value("0")
    assert page.texts("#labels h3") == ["route"]


def test_a_leak_of_mappings_is_on_the_first_screen_and_leads_to_its_stacks(page):
    Path("dumps").mkdir()
    with storefront("dumps", "journals", requests=1):
        page.report("dumps")
    assert "is not in this profile" in page.text("#warnings")
    assert page.texts("#answer .name")[0] == "open_journal"
    assert page.texts("#answer .size")[0].startswith("64.0 MiB mapped")
    page.click("Show the mappings")
    assert page.selves()["open_journal"] == "64.0 MiB" and page.text("#warnings") == ""
    Select(page.find("#other-types")).select_by_value("mapped_space")
    assert page.text("#total h2") == "Address space mapped"
    page.click("Bytes in use")
    Select(page.find("#base")).select_by_value("0")
    assert "growth of RSS" in page.text("#warnings")
    assert re.fullmatch(r"The live heap explains \d%", page.text("#resident .quiet"))


def test_lifetimes_are_those_of_the_command(page, series):
    page.report(series[-2])
    page.click("Show more", "#more-lifetimes")
    shown = {text.split()[0]: text.split("\t")[1:] for text in page.texts("#lifetimes tr")}
    rows = heaptally_json("lifetimes", series[-2], "-n0")["rows"]
    assert page.texts("#lifetimes .name") == [row["name"] for row in rows]
    assert shown["parse_request"][1] == "100.0%" and shown["parse_request"][3] == "900 B"
    assert shown["load_catalogue"][1:3] == ["0.0%", "still live"]


def test_a_series_opens_on_the_last_dump_before_exit(page):
    Path("dumps").mkdir()
    # Births must be spread over time to be called a leak.
    run(PYTHON, "-c", """if True:
        import ctypes, time
        kept = []
        for _ in range(8):
            for _ in range(64):
                kept.append(bytearray(1 << 16))
                time.sleep(0.003)
            ctypes.CDLL(None).heaptally_dump(None)""",
        env=profiled(out="dumps/", rate="64K", seed=1, at_exit=1))
    page.report("dumps")
    assert len(Select(page.find("#dump")).options) == 9
    assert as_bytes(page.text("#total .value")) > 28 * MIB and page.texts("#answer .name")
    assert "before the program began to end" in page.text("#warnings")
    Select(page.find("#dump")).select_by_value("8")
    assert page.view() == {"dump": "9"} and "taken at exit, so" in page.text("#warnings")


def test_python_functions_name_the_rows_as_in_top(page):
    Path("app.py").write_text("import ctypes\n"
                              "def remember():\n    return bytearray(40 << 20)\n"
                              "kept = remember()\nctypes.CDLL(None).heaptally_dump(b'heap')\n")
    run(PYTHON, "app.py", env=profiled())
    page.report("heap")
    assert set(page.selves()) == set(flats("heap", "-n0"))
    page.press("b", "l")
    assert [page.hover(depth, 0.3)["name"] for depth in (1, 2)] == [
        "remember app.py:3", "<module> app.py:4"]
    assert list(page.rows())[0] == "remember app.py:3"
    red, _, blue, _ = page.box_colour(1, 0.3)
    assert blue > red and page.text("#key-python") == "Python"
    page.press("l")
    page.type("#search", "^PyEval_EvalCode$")
    assert page.rows() == {}
    page.click("Show it in Wrappers")
    assert list(page.rows()) == ["PyEval_EvalCode"]


def test_a_services_processes_are_listed_and_filter(page):
    Path("dumps").mkdir()
    with storefront("dumps", rounds=1, requests=3000) as large:
        Path("dumps/0.pb.gz").rename("dumps/large.pb.gz")
        with storefront("dumps", rounds=1, requests=1) as small:
            page.report("dumps", "--all")
    assert "2 processes" in page.text("#subtitle") and "pid" not in page.texts("#labels h3")
    assert page.texts("#processes .name") == [f"storefront {p.pid}" for p in (large, small)]
    page.click(f"storefront {small.pid}", "#processes .name")
    assert page.text("#total .value") == page.texts("#processes .share")[1]
    assert as_bytes(page.text("#total .value")) == pytest.approx(
        sum(flats("dumps/0.pb.gz", "-n0").values()), rel=0.006)


def test_a_services_growth_is_that_of_diff_after_a_worker_has_exited(page):
    Path("dumps").mkdir()
    with puppet(program=build_host("service.c"), out="dumps/") as host:
        for number in (1, 2):
            host.do("spawn")
            host.do(number, "hold", 100, 1000)
        for running in ((0, 1, 2), (0, 1, 2), (0, 2)):
            for number in running:
                host.do(number, "hold", number, 1024)
            for number in running:
                host.do(number, "dump")
    Path("dumps/junk.pb.gz").write_text("junk")
    rows = {row["name"]: row["delta"] for row in heaptally_json("diff", "--all", "dumps")["rows"]}
    assert rows["worker_holds"] == 5 * 1024
    page.report("dumps", "--all", view="base=1")
    assert "+5.00 KiB" in page.rows()["worker_holds"]
    assert "diff --all" in page.text("#warnings") and "junk.pb.gz" in page.text("#warnings")


def test_a_recording_has_the_commands_intervals_and_says_what_it_missed(page):
    builder = Builder(types=[("samples", "count"), ("cpu", "nanoseconds")], period=10 ** 7,
                      period_type=("cpu", "nanoseconds"))
    builder.set(10, 3 * 10 ** 9).set(13, "#cpu_used=1000000000")
    builder.set(13, "#cpu_unexplained=250000000").set(13, "#wait=a waits for b")
    builder.sample(["work", "main"], [70, 7 * 10 ** 8]).sample(["rare", "main"], [5, 5 * 10 ** 7])
    page.report(builder.write("cpu"))
    assert page.text("#total h2") == "CPU time" and "over 3.00 s" in page.text("#subtitle")
    assert page.text("#stacks .quiet") == "One sample for each 10.0 ms"
    assert page.text("#unexplained .value") == "250 ms" and page.text("#waits") == "a waits for b"
    for row in heaptally_json("top", "cpu")["rows"][:2]:
        ends = [1e6 * float(end.removesuffix(" ms"))
                for end in page.rows()[row["name"]][2].split(" to ")]
        assert ends == pytest.approx([row["low"], row["high"]], rel=0.006)
    page.press("?")
    assert not re.search("memory|alloc|leak|grow|heap ", page.text("body").lower())
