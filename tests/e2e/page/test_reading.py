"""Figures that are right must also read rightly: at any width, in any order, of any kind."""
import pytest
from selenium.webdriver.common.keys import Keys

from browser import as_bytes
from pprof_builder import Builder
from pprof_file import Profile
from shop import shop_dumps
from support import MIB, heaptally_json

# The text of each element that reaches out of its own box, or out of the page's width.
SPILLING = """
    const spills = (element) => {
        const range = document.createRange();
        range.selectNodeContents(element);
        const [text, box] = [range, element].map((each) => each.getBoundingClientRect());
        return text.left < box.left - 1 || text.right > box.right + 1 ||
            text.right > element.closest(".card").getBoundingClientRect().right;
    };
    return [...document.querySelectorAll(arguments[0])]
        .filter((each) => each.checkVisibility() && each.innerText && spills(each))
        .map((each) => each.innerText);
"""
FIGURES = ("#memory td, #table td:not(:first-child), .figure .value, .list button > :last-child, "
           ".verdicts .size, #lifetimes td:not(:first-child)")


@pytest.mark.parametrize("width", [1280, 1024, 820, 400])
def test_no_figure_is_covered_or_cut_off(page, sampled, width):
    for view in ("", "base=1"):
        page.report(*sampled, view=view, width=width)
        assert len(page.texts(FIGURES)) > 50
        assert page.driver.execute_script(SPILLING, FIGURES) == []
        assert page.driver.execute_script("return document.documentElement.scrollWidth") <= width


def with_facts(name, time_ns, live, **facts):
    builder = Builder().sample(["grow"], live).set(9, time_ns)
    for key, value in facts.items():
        builder.set(13, f"#memory.{key}={value}")
    return builder.write(name)


def test_changes_add_up_between_dumps_that_split_memory_differently(page):
    own = with_facts("own", 10 ** 18, MIB, anonymous=20 * MIB, held=2 * MIB, slab_free=5 * MIB)
    outside = with_facts("outside", 2 * 10 ** 18, 3 * MIB, anonymous=30 * MIB)
    lines = [set(heaptally_json("info", dump)["memory"]["lines"]) for dump in (own, outside)]
    assert lines[0] != lines[1]
    for view, total in (("base=1", 10 * MIB), ("base=2&dump=1", -10 * MIB)):
        page.report(own, outside, view=view)
        *changes, whole = map(as_bytes, filter(None, page.texts("#memory td:last-child")))
        assert sum(changes) == whole == total


def test_a_callers_self_is_the_same_in_the_table_and_the_graph(shop):
    shop.click("Bottom-up")
    shop.click("remember_order", "#table .name")
    assert shop.rows()["  serve"][0] == "2.00 MiB"
    shop.actions().move_to_element(shop.element_with("serve", "#table .name")).perform()
    in_table = shop.tooltip()["Self"]
    assert in_table == shop.hover(2, 0.7)["Self"] == "2.00 MiB of remember_order, called this way"


def test_a_backwards_comparison_says_so(page, exact):
    page.report(*exact, view="base=8&dump=2")
    assert "backwards in time" in page.text("#warnings")
    assert page.text("#total .badge") == "Was smaller" and "shrank" not in page.text("main").lower()
    page.click("Swap the two")
    assert page.text("#total .badge") == "Grew" and page.text("#warnings") == ""


def test_the_chart_marks_where_a_process_ends(page, exact, tmp_path):
    later = shop_dumps(tmp_path, rate="16K")
    page.report(*exact, *later)
    pids = [Profile(dumps[0]).facts["pid"] for dumps in (exact, later)]
    marks = page.driver.find_elements("css selector", "#chart .run text")
    assert [mark.text for mark in marks] == [f"pid {pid}" for pid in pids]
    line, chart = page.find("#chart .run line").rect, page.find("#chart").rect
    assert 0.45 < (line["x"] - chart["x"]) / chart["width"] < 0.6


def test_a_function_keeps_its_colour_under_a_filter(shop):
    def colours():
        return {button.get_attribute("title"):
                button.find_element("css selector", ".swatch").get_attribute("class")
                for button in shop.driver.find_elements("css selector", "#chart-legend button")}

    before = colours()
    shop.type("#ignore", "catalogue")
    assert len(set(before.values())) == 4 and before.pop("load_catalogue")
    assert colours() == before


def test_a_profile_of_time_is_not_spoken_of_as_memory(page):
    builder = Builder(types=[("ticks", "count")], period=0, period_type=("", ""))
    page.report(builder.sample(["work", "main"], 7).write("profile"))
    assert page.texts("#table th")[1:-1] == ["Self", "Share", "Total", "Share"]
    assert set(page.hover(1, 0.5)) == {"name", "Total", "Share", "Self"}
    page.press("?")
    text = page.text("body").lower()
    assert not [word for word in ("memory", "alloc", "heap ", "leak", "unknown", "95%", "chart",
                                  "wrappers", "sample type") if word in text]
    assert "bottom-up" in page.text("dialog").lower()
    page.press(Keys.ESCAPE)
