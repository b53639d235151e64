"""heaptally report: the command, and the page in a real browser."""
import base64
import os
import re
import shutil
import zlib
from pathlib import Path

import pytest
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from browser import IS_FIREFOX, as_bytes, assert_interval
from pprof_builder import Builder
from pprof_file import Profile
from shop import shop_dumps
from support import KIB, MIB, build_host, flats, heaptally, heaptally_json, wait_for

MARKUP_NAME = "</script><img src=x onerror=alert(1)>&amp;["
MARKUP_LABEL = "<b onclick=\"alert(2)\">'</b>"


def test_each_type_has_its_numbers(shop):
    assert shop.selves() == {
        "load_catalogue": "4.00 MiB", "remember_order": "2.00 MiB", "fill_basket": "1.00 MiB"}
    assert shop.rows()["serve"] == ["0 B", "0.0%", "", "3.00 MiB", "42.9%"]
    shop.click("Bytes allocated")
    assert shop.selves() == {"fill_basket": "8.00 MiB", "load_catalogue": "4.00 MiB",
                             "remember_order": "2.00 MiB", "warm_up": "2.00 MiB"}
    shop.click("Objects allocated")
    assert shop.hover(1, 0.5)["Total"] == "16.4 k 16,384"
    shop.click("Objects in use")
    assert shop.hover(1, 0.5)["Total"] == "7.17 k 7,168"


def test_boxes_are_as_wide_as_their_bytes_and_a_click_zooms(shop):
    assert shop.hover(2, 0.56) == {"name": "load_catalogue", "Total": "4.00 MiB 4,194,304 bytes",
                                   "95% interval": "exact", "Share": "57.1%", "Self": "4.00 MiB"}
    assert shop.hover(2, 0.58)["name"] == "serve"
    shop.box(2, 0.8).click().perform()
    assert [shop.hover(3, x)["name"] for x in (0.01, 0.65, 0.68)] == [
        "remember_order", "remember_order", "fill_basket"]
    shop.click("Reset zoom")
    assert shop.hover(2, 0.1)["name"] == "load_catalogue"
    shop.driver.back()
    assert shop.hover(2, 0.1)["name"] == "serve"


def test_bottom_up_starts_from_the_allocating_function(shop):
    shop.click("Bottom-up")
    assert [shop.hover(depth, 0.7)["name"] for depth in (1, 2, 3)] == [
        "remember_order", "serve", "main"]
    assert [shop.hover(depth, 0.7)["Self"] for depth in (1, 2)] == [
        "2.00 MiB", "2.00 MiB of remember_order, called this way"]
    shop.click("Wrappers")
    assert [shop.hover(depth, 0.1)["name"] for depth in (1, 2)] == ["xmalloc", "load_catalogue"]


def test_rows_sort_and_open_into_callees_or_callers(shop):
    assert list(shop.rows())[:3] == ["load_catalogue", "remember_order", "fill_basket"]
    shop.click("Total")
    assert list(shop.rows())[:3] == ["main", "load_catalogue", "serve"]
    shop.click("Function")
    assert list(shop.rows()) == sorted(shop.rows())
    shop.click("Function")
    assert list(shop.rows()) == sorted(shop.rows(), reverse=True)
    shop.click("serve", "#table .name")
    assert list(shop.rows())[:3] == ["serve", "  remember_order", "  fill_basket"]
    assert shop.rows()["  fill_basket"][0] == "1.00 MiB"
    shop.click("Bottom-up")
    assert list(shop.rows())[:2] == ["serve", "  main"]
    assert shop.rows()["  main"][3] == "3.00 MiB"


def test_search_highlights_and_counts_a_stack_once(shop):
    plain = shop.box_colour(2, 0.8)
    shop.find("#search").send_keys("SERVE|basket")
    assert shop.text("#matched") == "42.9% matched · 3.00 MiB"
    assert list(shop.rows()) == ["fill_basket", "serve"]
    assert shop.box_colour(2, 0.8) == shop.box_colour(3, 0.95) != plain
    assert shop.box_colour(2, 0.1)[3] < 128
    shop.find("#search").send_keys("$.", Keys.HOME, "_")
    assert shop.text("#matched") == "No match"


def test_patterns_and_labels_filter(shop):
    shop.find("#ignore").send_keys("basket")
    assert shop.selves() == {"load_catalogue": "4.00 MiB", "remember_order": "2.00 MiB"}
    shop.find("#hide").send_keys("|remember")
    assert shop.selves() == {"load_catalogue": "4.00 MiB", "serve": "2.00 MiB"}
    shop.click("south", "#labels .name")
    assert shop.selves() == {"serve": "512 KiB"}
    assert shop.texts("#chart-legend button") == ["serve\n512 KiB"]
    shop.click("north", "#labels .name")
    assert shop.selves() == {"serve": "2.00 MiB"}
    shop.click("tenant=south", ".chip .name")
    assert shop.selves() == {"serve": "1.50 MiB"}
    shop.find("#focus").send_keys("nothing")
    assert shop.text("#flame-empty").startswith("Nothing to show")
    shop.click("Clear filters")
    assert shop.view() == {}


@pytest.mark.parametrize("hidden", ["visit", "visit|main", "std::", "xmalloc"])
def test_a_hidden_functions_memory_goes_where_top_puts_it(page, hidden):
    Builder().sample(["xmalloc", "visit", "std::for_each", "main"], 100).write("heap")
    page.report("heap", view=f"hide={hidden}")
    rows = heaptally_json("top", "heap", "--hide", hidden)["rows"]
    assert page.selves() == {row["name"]: "100 B" for row in rows if row["flat"]} != {}


@pytest.mark.parametrize("hidden", ["nothing", "visit"])
def test_a_wrappers_unnamed_helper_is_folded_as_top_folds_it(page, hidden):
    builder = Builder().mapping("/bin/app", 0x400000)
    builder.sample(["visit", 0x480000, "xmalloc", "main"], 100).sample([0x480000, "main"], 20)
    page.report(builder.write("heap"), view=f"hide={hidden}")
    rows = flats("heap", "--hide", hidden)
    assert page.selves() == {name: f"{size} B" for name, size in rows.items()} and len(rows) == 2


def test_a_label_shows_its_interval(page, sampled):
    page.report(sampled[-1])
    page.actions().move_to_element(page.element_with("south", "#labels .name")).perform()
    [row] = [row for row in heaptally_json("tags", sampled[-1])["labels"][0]["values"]
             if row["value"] == "south"]
    assert page.tooltip()["name"] == "tenant=south"
    assert page.tooltip()["Total"].endswith(f" {row['total']:,} bytes")
    assert_interval(page.tooltip()["95% interval"], row)


def test_amounts_round_and_keep_their_sign_as_in_top(page):
    Builder().sample(["gain"], MIB - 100).sample(["loss"], -MIB // 2).write("heap")
    page.report("heap")
    assert page.rows()["gain"][:2] == ["1.00 MiB", "200.0%"]
    assert page.rows()["loss"][:2] == ["−512 KiB", "−100.0%"]


def test_a_narrow_box_keeps_the_end_of_a_qualified_name(page):
    builder = Builder().sample(["wide"], 70)
    for name in ("company::storage::engine::Table::insert", "example.org/company/storage/db.Open",
                 "a_plain_name_that_is_much_too_long"):
        builder.sample([name], 10)
    page.report(builder.write("heap"))
    page.driver.execute_script(
        "window.drawn = [];"
        "CanvasRenderingContext2D.prototype.fillText = (text) => drawn.push(text);")
    page.click("Bottom-up")
    drawn = page.driver.execute_script("return drawn")
    assert "…Table::insert" in drawn and any(re.fullmatch("….*db.Open", text) for text in drawn)
    assert any(re.fullmatch("a_plain_name.*…", text) for text in drawn)


def test_lines_are_told_apart_when_there_is_debug_information(shop):
    source = (Path(__file__).parents[2] / "hosts/shop.c").read_text().splitlines()
    north = source.index('    remember_order("north", 192);') + 1
    shop.click("Lines")
    assert shop.rows()[f"serve shop.c:{north}"][3] == "1.50 MiB"
    assert shop.rows()[f"serve shop.c:{north + 1}"][3] == "512 KiB"


def test_the_address_keeps_the_view(shop):
    shop.click("Bytes allocated")
    shop.click("Bottom-up")
    shop.click("Total")
    shop.click("north", "#labels .name")
    Select(shop.find("#dump")).select_by_value("5")
    Select(shop.find("#base")).select_by_value("1")
    shop.find("#search").send_keys("r")
    shop.box(2, 0.5).click().perform()

    def seen():
        return shop.text("main"), shop.hover(2, 0.5), shop.find("#search").get_property("value")

    before = seen()
    assert before[1]["Change"] == "+768 KiB 786,432 bytes" and "Reset zoom" in before[0]
    shop.open(shop.driver.current_url)
    assert seen() == before


def test_a_mistyped_address_shows_the_default_view(page, exact):
    page.report(*exact, view="type=__proto__&dump=99&zoom=gone@1&labels=[[&sort=size&base=%")
    assert page.selves()["remember_order"] == "2.00 MiB"
    assert "names a dump that this page does not hold" in page.text("#warnings")


def test_the_keyboard_reaches_everything(shop):
    shop.press("g", Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert shop.tooltip()["name"] == "serve"
    shop.press(Keys.ENTER, Keys.DOWN, Keys.RIGHT)
    assert shop.tooltip()["name"] == "fill_basket" and shop.view()["zoom"].startswith("serve@")
    shop.press(Keys.BACKSPACE)
    assert shop.view()["zoom"].startswith("main@")
    shop.press(Keys.ESCAPE, "3", "b", "t", Keys.RIGHT, Keys.DOWN)
    assert shop.tooltip()["name"] == "serve" and shop.tooltip()["Self"].startswith("8.00 MiB of")
    shop.press(Keys.LEFT, "x")
    assert "fill_basket" not in shop.rows()
    shop.press("c", Keys.HOME, Keys.RIGHT)
    shop.press(Keys.RIGHT, Keys.RIGHT, shift=True)
    shop.press("/", "warm")
    assert shop.view() == {"type": "alloc_space", "direction": "bottom-up", "base": "2",
                           "dump": "4", "search": "warm", "ignore": "^fill_basket$",
                           "hide": "libc|_start", "focus": "^main$"}
    shop.press(Keys.ENTER, "?")
    assert "Reading this page" in shop.text("dialog")


def test_the_chart_picks_a_moment_or_two(shop):
    shop.move_to("#chart", 0.01, 80).click().perform()
    assert shop.selves()["warm_up"] == "2.00 MiB" and shop.selves()["remember_order"] == "256 KiB"
    shop.move_to("#chart", 0.99, 80).click_and_hold().perform()
    shop.move_to("#chart", 0.01, 80).release().perform()
    assert shop.view()["base"] == "1" and "dump" not in shop.view()
    assert shop.rows()["warm_up"][:4] == ["2.00 MiB", "0 B", "−2.00 MiB", "exact"]
    assert shop.rows()["remember_order"][:3] == ["256 KiB", "2.00 MiB", "+1.75 MiB"]
    assert shop.text("#total .value").split("\n") == ["−256 KiB", "Shrank"]


def test_growth_is_red_loss_is_blue_and_noise_is_grey(page, sampled):
    page.report(*sampled, view="base=1&direction=bottom-up&focus=^main$")
    seen = {page.hover(1, x)["name"]: (page.text("#tooltip .badge"), page.box_colour(1, x))
            for x in (0.05, 0.35, 0.65, 0.75, 0.82, 0.95)}
    hues = {name: (badge, (red - blue > 40) - (blue - red > 40))
            for name, (badge, (red, _, blue, _)) in seen.items()}
    assert hues == {"remember_order": ("Grew", 1), "warm_up": ("Shrank", -1),
                    "fill_basket": ("Within sampling noise", 0), "load_catalogue": ("No change", 0)}


@pytest.mark.parametrize("rate", ["16K", "1M"])
def test_intervals_and_significance_are_those_of_top_and_diff(page, tmp_path, rate):
    dumps = []
    for seed in (2, 3):
        (tmp_path / str(seed)).mkdir()
        dumps += shop_dumps(tmp_path / str(seed), rate=rate, seed=seed)
    page.report(*dumps)
    address = page.driver.current_url.partition("#")[0]
    for kind in ("inuse_space", "alloc_space"):
        page.driver.get(f"{address}#type={kind}&dump=3")
        for row in heaptally_json("top", dumps[2], "--type", kind)["rows"]:
            if row["flat"]:
                assert_interval(page.rows()[row["name"]][2], row)
        for base, dump in ((1, 8), (3, 5), (7, 2), (4, 13)):
            page.driver.get(f"{address}#type={kind}&base={base}&dump={dump}")
            diff = heaptally_json("diff", dumps[base - 1], dumps[dump - 1], "--type", kind, "-n0")
            cells, real = page.rows(), page.texts(
                "#table tr:has(td:nth-child(4):is(.grew, .shrank)) .name")
            assert sorted(real) == sorted(row["name"] for row in diff["rows"] if row["significant"])
            for row in diff["rows"]:
                assert as_bytes(cells[row["name"]][2]) == pytest.approx(row["delta"], rel=0.006)
                assert_interval(cells[row["name"]][3], row)


def test_every_dump_has_its_own_total(page, sampled):
    page.report(*reversed(sampled))
    for index, dump in enumerate(sampled):
        Select(page.find("#dump")).select_by_value(str(index))
        assert page.hover(0, 0.5)["Total"].endswith(f" {Profile(dump).total():,} bytes")


def test_verdicts_and_memory_are_those_of_leaks_and_info(page, sampled):
    page.report(*sampled)
    rows = heaptally_json("leaks", *sampled)["rows"][:5]
    assert page.texts("#leaks .name") == [row["name"] for row in rows]
    assert page.texts("#leaks .badge") == [row["verdict"].replace("leak", "growing")
                                           for row in rows]
    assert page.texts("#leaks li p") == [row["reason"] for row in rows]
    memory = heaptally_json("info", sampled[-1])["memory"]
    assert [as_bytes(text) for text in page.texts("#memory td:nth-child(2)")] == pytest.approx(
        [*filter(None, memory["lines"].values()), memory["total"]], rel=0.006)
    info = heaptally("info", sampled[-1]).stdout
    assert all(title in info for title in page.texts("#memory td:first-child")[:-1])


@pytest.mark.parametrize("flags, is_shown", [
    (["--focus", "fill_basket"], False), (["--taghide", "bytes"], False),
    (["--hide", "serve", "--taghide", "tenant"], True),
])
def test_part_of_a_heap_gives_no_account_of_the_whole_process(page, sampled, flags, is_shown):
    page.report(sampled[-1], *flags)
    assert bool(page.text("#memory")) == is_shown
    heaptally("convert", sampled[-1], *flags, "--to", "pprof", "-o", "part")
    assert bool(heaptally_json("info", "part")["memory"]) == is_shown


def test_a_rate_that_changed_is_not_called_exact(page):
    builder = Builder(period=1).set(13, "#finest_rate=1").set(13, "#coarsest_rate=4096")
    page.report(builder.sample(["grow"], MIB).write("heap"))
    assert page.text("#stacks .quiet") == "One sample for each 1 B to 4.00 KiB allocated"


def test_another_allocators_files_go_by_their_dates_even_once_converted(page):
    for hour in range(1, 13):
        counts = f"{hour * KIB}: {hour * MIB} [{hour * KIB}: {hour * MIB}]"
        Path(f"{hour}.heap").write_text(f"heap profile: {counts} @ heapprofile\n{counts} @ 0x11\n")
        os.utime(f"{hour}.heap", (3600 * hour,) * 2)
    for heap in sorted(Path().glob("*.heap")):
        heaptally("convert", heap, "--to", "pprof", "-o", heap.with_suffix(".pb.gz"))
    for pattern in ("*.heap", "*.pb.gz"):
        page.report(*sorted(Path().glob(pattern)))
        assert page.text("#total .value") == "12.0 MiB"
        assert page.text("#leaks .size") == "12.0 MiB, +1.00 MiB an hour"


def test_a_heap_that_cannot_be_judged_is_not_called_free_of_leaks(page):
    page.report(Builder().sample(["grow"], MIB).write("heap"))
    assert page.texts("#leaks .badge") == ["unclear"]
    assert page.text("#leak-count .value") == "Unclear"


def test_a_dump_with_no_time_does_not_stretch_the_time_axis(page, exact):
    page.report(Builder().sample(["grow"], MIB).write("heap"), exact[0])
    first, second = [label.text for label in page.driver.find_elements(
        "css selector", "#chart text")][-2:]
    assert first == "dump 1" and re.fullmatch(r"\d\d:\d\d:\d\d", second)


def test_markup_stays_text(page, tmp_path):
    program = shutil.copy(build_host("shop.c", "-DHEAPTALLY_OPTIONAL"), "<i>shop")
    dumps = shop_dumps(tmp_path, MARKUP_LABEL, program=Path(program).resolve(), seed=1)
    page.report(dumps[0], dumps[-1].rename(tmp_path / "<u>\udcff.pb.gz"))
    assert page.text("h1") == "<i>shop"
    assert page.texts("#dump option, #chart-legend .name")[0] == MARKUP_NAME
    assert "<u>" in page.find("#dump").text and MARKUP_NAME in page.texts("#leaks .name")
    page.click(MARKUP_LABEL, "#labels button .name")
    page.find("#search").send_keys(MARKUP_NAME)
    page.click("Bottom-up")
    page.box(1, 0.5).click().perform()
    page.open(page.driver.current_url)
    assert page.hover(1, 0.5)["name"] == MARKUP_NAME and page.text("#reset-zoom")
    assert page.selves() == {MARKUP_NAME: "64.0 MiB"}
    assert page.text(".chip") == f"{MARKUP_LABEL}={MARKUP_LABEL}"
    assert page.driver.find_elements("css selector", "img, u, [onclick], h1 i") == []


def test_invisible_characters_are_spelled_out(page):
    builder = Builder().sample(["free\u200b"], 3, user="a\nb").sample(["free"], 2)
    page.report(builder.sample(["\u202ecollam"], 1).set(13, "warning=\x1b[1m").write("heap"))
    assert page.text("#warnings") == r"\x1b[1m"
    assert list(page.rows()) == [r"free\xe2\x80\x8b", "free", r"\xe2\x80\xaecollam"]
    assert page.texts("#labels button .name") == [r"a\x0ab", "(none)"]


@pytest.mark.parametrize("flags", [
    ["--ignore", "secret"], ["--focus", "public"], ["--tagignore", "owner=secret"],
    ["--hide", "secret", "--taghide", "owner"], ["--show", "public|main", "--tagshow", "none"],
])
def test_what_a_filter_removes_is_not_in_the_file(flags):
    builder = Builder().mapping("/bin/app", 1 << 20).mapping("/lib/secret.so", 1 << 30)
    builder.sample(["public", "main"], 1)
    builder.sample([(1 << 30) + 1, ("secret_inlined", "secret_work"), "main"], 1, owner="secret")

    def data(*flags):
        html = heaptally("report", builder.write("heap"), *flags).stdout
        return zlib.decompress(base64.b64decode(re.search(r'id="data".*?>(.*?)<', html)[1]))

    assert b"secret_inlined" in data() and b"secret.so" in data()
    assert b"public" in data(*flags) and b"secret" not in data(*flags)


def test_the_policy_forbids_markup_and_the_network(shop):
    refusals = shop.driver.execute_async_script("""
        const refused = [];
        addEventListener("securitypolicyviolation", (event) => {
            if (refused.push(event.effectiveDirective) === 2) arguments[0](refused);
        });
        try { document.body.innerHTML = "<b>"; } catch {}
        fetch("data:,").catch(() => {});""")
    assert sorted(refusals) == ["connect-src", "require-trusted-types-for"]
    assert shop.complaints()
    assert not re.search(r"https?:", Path("report.html").read_text())


@pytest.mark.skipif(IS_FIREFOX, reason="only Chromium lets a test change the scheme")
def test_the_dark_scheme_repaints_the_graph(shop):
    light = shop.box_colour(1, 0.5)
    scheme = {"name": "prefers-color-scheme", "value": "dark"}
    shop.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})
    try:
        wait_for(lambda: sum(shop.box_colour(1, 0.5)) < sum(light) - 200, "darker boxes")
    finally:
        shop.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})


@pytest.mark.parametrize("arguments, message", [
    (["junk"], "junk: "),
    (["missing"], "missing: No such file"),
    (["--type", "cpu"], "has no sample type 'cpu'"),
    (["junk"] * 1000, "at most 1000 dumps"),
])
def test_bad_input_leaves_the_old_report(exact, arguments, message):
    Path("junk").write_text("not a profile")
    Path("report.html").write_text("old")
    done = heaptally("report", exact[0], *arguments, "-o", "report.html", status=2)
    assert message in done.stderr and done.stderr.count("\n") == 1
    assert Path("report.html").read_text() == "old"


def test_the_type_that_is_asked_for_must_be_in_every_dump(exact):
    Builder(types=[("inuse_space", "bytes")]).sample(["main"], 1).write("older")
    done = heaptally("report", "older", exact[0], "--type", "alloc_space", status=2)
    assert "older: has no sample type 'alloc_space'" in done.stderr


def test_what_every_dump_holds_is_stored_once(sampled):
    one, hundred = (len(heaptally("report", *[sampled[-1]] * n).stdout) for n in (1, 100))
    assert hundred < one + 8 * KIB
