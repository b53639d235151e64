"""What the page shows beyond a heap's stacks, each only where the file has it."""
import contextlib
import re
import shutil
import time
from pathlib import Path

import pytest
from selenium.webdriver.support.select import Select

from browser import as_bytes
from pprof_builder import Builder
from puppet import puppet
from support import (HOSTS, MIB, PYTHON, build_host, dumps_in, flats, heaptally, heaptally_json,
                     profiled, run, started)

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


def findings(page):
    """Each one's size, kind, place and details."""
    return page.driver.execute_script(
        "return [...document.querySelectorAll('#answer li')]"
        ".map((row) => [...row.children].map((cell) => cell.innerText))")


def answer(page):
    """Each row's kind and details."""
    return {place.split()[0]: (kind, details) for _, kind, place, details in findings(page)[::-1]}


def assert_answer_is_whys(page, source):
    why = heaptally_json("why", source)
    assert len(findings(page)) == len(why["findings"])
    if why["bytes_per_hour"]:
        pace = page.text("#leak-count .quiet").removesuffix(" an hour")
        assert as_bytes(pace) == pytest.approx(why["bytes_per_hour"], rel=0.006)
    for (size, kind, place, details), finding in zip(findings(page), why["findings"]):
        assert as_bytes(size) == pytest.approx(finding["bytes"], rel=0.006)
        assert kind == finding["kind"] and place.startswith(finding["name"])
        assert (finding["holding"] or "") in details
        assert (finding["advice"] or "").split("`")[0] in details


def test_another_tools_heap_gets_none_of_them(page):
    page.report(Builder().sample(["grow"], MIB).write("heap"))
    assert page.texts(OPTIONAL_CARDS) == []


def test_without_a_scan_memory_is_only_growing(page, series):
    page.report(*series[:-1])
    assert answer(page)["open_session"][0] == answer(page)["render_page"][0] == "growing"
    assert re.fullmatch(r"heaptally why \d+", page.text("#scan code"))
    assert not re.search("leak|lost", page.text("h2, .badge, .figure").lower())


def test_the_first_screen_says_what_is_lost_and_who_holds_the_rest(page, series):
    page.report(*series)
    rows = answer(page)
    assert rows["open_session"][0] == "lost"
    assert rows["render_page"][0] == "growing" and "g_storefront" in rows["render_page"][1]
    assert_answer_is_whys(page, series[0].parent)
    assert page.find("#answer-card").rect["y"] < 250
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
    assert page.texts("#answer .name")[0].startswith("open_journal storefront.cc:")
    assert page.texts("#leaks .size")[0].startswith("64.0 MiB mapped")
    assert_answer_is_whys(page, "dumps")
    assert "--type" not in page.text("#warnings")
    page.click("“Mapped and resident”", "#warnings button")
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
    assert {name for name, cells in shown.items() if cells[1].startswith("~")} == {
        row["name"].split()[0] for row in rows if row["few_samples"]} != set()
    assert "few samples" in page.text("#lifetime-notes")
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


def test_a_row_of_recycled_objects_is_marked_as_in_top(page):
    Path("dumps").mkdir()
    run(PYTHON, HOSTS / "python/recycling.py", env=profiled(rate="32K", seed=1), input="")
    page.report("dumps")
    rows = heaptally_json("top", "dumps")["rows"][:2]
    assert {row["recycled"] for row in rows} == {True, False}
    for selector in "#table .function", "#leaks li > button":
        assert {" ".join(text.split()) for text in page.texts(selector)} >= {
            row["name"] + " (recycled)" * row["recycled"] for row in rows}
    page.click("Bytes allocated")
    assert page.texts("#table .recycled") == []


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


def test_inlined_functions_name_rows_only_with_lines_as_in_top(page):
    run(build_host("inlined.cc"), env=profiled(rate=1, at_exit=1, out="heap"))
    plain, with_lines = ({re.sub(r" \S+:\d+$", "", name) for name in flats("heap", "-n0", *flags)}
                         for flags in ([], ["--lines"]))
    page.report("heap")
    assert set(page.selves()) == plain != with_lines
    page.press("l")
    assert {re.sub(r" \S+:\d+$", "", name) for name in page.selves()} == with_lines


@pytest.mark.parametrize("flags", [[], ["--all"]])
def test_a_leak_does_not_outlive_the_restart_that_mended_it(page, series, flags):
    Path("dumps").mkdir()
    with storefront("dumps", rounds=4, requests=0):
        for number, dump in enumerate(series):
            shutil.copy(dump, f"dumps/old{number}.pb.gz")
    page.report("dumps", *flags)
    assert "growing" not in page.texts(".badge") and "an hour" not in page.text("#figures")
    assert_answer_is_whys(page, "dumps")
    page.click("Show that")
    assert "open_session" in page.texts("#leaks .name") and "an hour" in page.text("#leak-count")


def test_a_worker_that_has_exited_no_longer_grows(page):
    Path("dumps").mkdir()
    with puppet(program=build_host("service.c"), out="dumps/") as host:
        host.do("spawn")
        for _ in range(8):
            host.do(1, "hold", 500, 1024)
            host.do(0, "dump")
            host.do(1, "dump")
            time.sleep(0.03)
        page.report("dumps", "--all")
        assert page.text("#leak-count .value") == "1 site"
        host.do(1, "kill")
        for _ in range(2):
            host.do(0, "dump")
    page.report("dumps", "--all")
    assert "worker_holds" not in page.text("#leaks, #answer")
    assert "an hour" not in page.text("#figures")


def test_a_loss_is_never_called_held_or_steady(page):
    Path("dumps").mkdir()
    with puppet(program=build_host("service.c"), out="dumps/") as host:
        host.do("spawn")
        for process, lost in ((0, 2048), (1, 8192)):
            host.do(process, "hold", 8192, 1024)
            host.do(process, "lose", lost)
        time.sleep(1.2)  # long enough for a verdict
        heaptally("dump", host.pid, "--all", "--holders", "-o", "heap")
    page.report("heap")
    verdicts = {text.split("\n")[1]: text for text in page.texts("#leaks li")}
    assert re.match(r"part lost\n.*\n2.00 MiB lost of 8.00 MiB", verdicts["master_holds"])
    assert_answer_is_whys(page, "heap")
    assert ("lost", "master_holds") in [(row[1], row[2].split()[0]) for row in findings(page)]
    assert verdicts["worker_holds"].startswith("lost\n") and "pool" not in verdicts["worker_holds"]


def test_a_filter_by_holder_gives_no_false_zero(page, series):
    page.report(*series[-2:])
    page.click("lost", "#labels [aria-label=held] .name")
    page.click("Bytes allocated")
    assert page.text("#total .value") == "Not known" and "interval" not in page.text("#figures")
    page.click("Bytes in use")
    assert as_bytes(page.text("#total .value")) > 0
    Select(page.find("#base")).select_by_value("0")
    assert page.text("#total .value") == "Not known" and "not scanned" in page.text("#flame-empty")


def test_search_finds_a_name_with_spaces_beside_it_or_in_another_type(page):
    builder = Builder(types=[("alloc_space", "bytes"), ("inuse_space", "bytes")])
    page.report(builder.sample(["keep"], [MIB, MIB]).sample(["churn"], [MIB, 0]).write("heap"))
    page.type("#search", " keep ")
    assert page.text("#matched").startswith("100.0%")
    page.type("#search", "churn")
    assert page.text("#matched") == "No match in “Bytes in use”"
    page.click("Show it in “Bytes allocated”")
    assert page.text("#matched").startswith("50.0%")
    assert page.texts("#leaks .size")[0] == "1.00 MiB in use"


def test_a_profile_with_no_names_says_how_to_get_them(page):
    builder = Builder().mapping("/gone/app", 0x400000)
    page.report(builder.sample([0x400100, 0x400200], MIB).write("heap"))
    assert "100% of frames have no name, above all in app" in page.text("#warnings")


def test_that_nothing_was_sampled_is_not_said_of_mappings(page):
    with puppet(program=build_host("service.c"), rate="1G", seed=1) as host:
        host.do(0, "map", 150, MIB)
        page.report(host.pid)
    assert "nothing was sampled" in page.text("#warnings") and "--" not in page.text("#warnings")
    page.click("“Address space mapped”", "#warnings button")
    assert page.selves()["map_pages"] == "150 MiB" and page.text("#warnings") == ""


def test_a_scan_in_the_middle_of_a_series_still_counts(page):
    Path("dumps").mkdir()
    with storefront("dumps", rounds=4, requests=2000) as process:
        heaptally("dump", process.pid, "--holders", "-o", "dumps/scan.pb.gz")
        heaptally("dump", process.pid, "-o", "dumps/later.pb.gz")
    page.report("dumps")
    assert answer(page)["open_session"][0] == "lost"
    assert_answer_is_whys(page, "dumps")


def test_the_first_screen_has_the_peak_pinned_memory_and_pythons_holders(page):
    Path("app.py").write_text("""if True:
        import ctypes, sys
        malloc, free = ctypes.CDLL(None).malloc, ctypes.CDLL(None).free
        malloc.restype, free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
        def export():
            return bytearray(400 << 20)
        def make_tokens():
            return [malloc(1024) for _ in range(100_000)]
        def remember():
            return [bytes(4000) for _ in range(5000)]
        export()
        for number, token in enumerate(tokens := make_tokens()):
            if number % 4:
                free(token)
        SEEN = remember()
        print(flush=True)
        sys.stdin.read()""")
    with started(PYTHON, "app.py", env=profiled(rate="64K", seed=1)) as process:
        process.stdout.readline()
        heaptally("dump", process.pid, "--holders", "-o", "heap")
    page.report("heap")
    assert_answer_is_whys(page, "heap")
    assert "SEEN (list of 5,000)" in page.text("#answer .holder")
    page.find("#answer .fragmented + button").click()
    assert page.view()["type"] == "pinned_space" and page.selves()
    assert re.search(r"peaked at 40\d MiB: 400 MiB in export", page.text("#answer-notes"))
    page.click("Show the peak")
    assert page.selves() == {"export app.py:6": "400 MiB"}
