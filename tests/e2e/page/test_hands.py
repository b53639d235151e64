"""The pointer, the finger and the keyboard do what was meant, and nothing else."""
import re

import pytest
from selenium.webdriver.common.keys import Keys

from browser import ROW_HEIGHT
from pprof_builder import Builder
from support import wait_for

PACKAGE = "example.org/company/storage/engine/internal/tables/columns/encoding."
LONG_NAMES = [f"{PACKAGE}(*DictionaryBuilder).{method}" for method in ("Append", "Flush")]


@pytest.fixture
def long_names():
    builder = Builder()
    for name in LONG_NAMES:
        builder.sample(["grow", name], 10)
    return builder.write("heap")


@pytest.mark.parametrize("width", [1024, 400])
def test_a_click_or_a_tap_on_a_long_name_only_opens_its_row(page, long_names, width):
    page.report(long_names, width=width)
    for across in (0.6, 0.8, 0.97):
        name = page.element_with(LONG_NAMES[0], "#table .name")
        page.actions().move_to_element_with_offset(
            name, int((across - 0.5) * name.size["width"]), 0).click().perform()
        assert page.view() == {} and "  grow" in page.rows()
        page.tap(page.element_with(LONG_NAMES[0], "#table .name"), across)
        wait_for(lambda: "  grow" not in page.rows(), "the row to close")
        assert page.view() == {}


def test_a_name_that_does_not_fit_keeps_its_end(page, long_names):
    page.report(long_names, width=400)
    name = page.element_with(LONG_NAMES[0], "#table .name")
    box, text = name.rect, name.find_element("css selector", "bdi").rect
    assert text["x"] < box["x"] and text["x"] + text["width"] <= box["x"] + box["width"] + 1
    page.driver.execute_script(
        "window.drawn = [];"
        "CanvasRenderingContext2D.prototype.fillText = (text) => drawn.push(text);")
    page.click("Bottom-up")
    assert {"…Append", "…Flush"} <= set(page.driver.execute_script("return drawn"))


def test_back_undoes_what_was_typed_in_one_step(page, exact):
    page.report(*exact)
    page.find("#ignore").send_keys("basket")
    page.find("#hide").send_keys("serve")
    for view in ({"ignore": "basket"}, {}):
        page.driver.back()
        wait_for(lambda: page.view() == view, "the earlier view")
    assert "fill_basket" in page.rows() and page.find("#ignore").get_property("value") == ""


@pytest.mark.parametrize("key", [Keys.ENTER, Keys.ESCAPE], ids=["enter", "escape"])
def test_a_key_leaves_a_text_box_with_its_text(shop, key):
    shop.press("/", "serve", key, "b")
    assert shop.view()["search"] == "serve" and shop.view()["direction"] == "bottom-up"


def test_dropping_a_row_leaves_the_focus_on_the_next(shop):
    shop.press("t", Keys.DOWN, "x")
    assert shop.focused() == "fill_basket"
    shop.press("x")
    assert shop.selves() == {"load_catalogue": "4.00 MiB"}


def test_a_zoom_outlives_hiding_and_a_double_click(shop):
    shop.box(2, 0.8).double_click().perform()
    assert shop.view()["zoom"].startswith("serve@")
    shop.find("#hide").send_keys("|^main$")  # unanchored, it could match a file's path
    assert shop.hover(1, 0.1)["name"] == "serve" and shop.hover(2, 0.1)["name"] == "remember_order"
    shop.open(shop.driver.current_url)
    shop.click("Wrappers")
    assert shop.hover(1, 0.1)["name"] == "serve"


def test_a_name_that_does_not_fit_loses_its_line_first_and_a_tap_shows_it_whole(page):
    name = "example.org/company/storage/engine.(*Table).Insert a_long_name_of_a_file.go:2109"
    page.report(Builder().sample([name], 40).sample(["other"], 60).write("heap"), width=400)
    cell = page.element_with(name, "#table .name")
    box, text = cell.rect, cell.find_element("css selector", "bdi").rect
    assert text["x"] + text["width"] == pytest.approx(box["x"] + box["width"], abs=1)
    page.tap(cell, 0.5)
    wait_for(lambda: page.tooltip()["name"] == name, "the row's tooltip")
    page.driver.execute_script(
        "window.drawn = [];"
        "CanvasRenderingContext2D.prototype.fillText = (text) => drawn.push(text);")
    page.click("Bottom-up")
    drawn = page.driver.execute_script("return drawn")
    assert any(text.endswith("Insert") for text in drawn) and page.tooltip()["name"] == ""
    page.tap(page.find("#flame-canvas"), 0.8, down=1.5 * ROW_HEIGHT)
    wait_for(lambda: page.tooltip()["name"] == name, "the box's tooltip")


def test_go_to_the_largest_goes_to_the_widest_box(page):
    builder = Builder().sample(["heavy", "sought", "narrow"], 30)
    for leaf in "abcd":
        builder.sample([leaf, "sought", "wide"], 10)
    page.report(builder.write("heap"), view="search=sought")
    page.click("Go to the largest")
    assert [page.hover(depth, 0.5)["name"] for depth in (1, 2)] == ["wide", "sought"]


def test_times_have_dates_in_a_series_of_several_days(page):
    noon_ns = 1_700_049_600 * 10 ** 9
    page.report(*(Builder().set(9, noon_ns + day * 86400 * 10 ** 9).sample(["grow"], day + 1)
                  .write(f"{day}.pb") for day in range(3)))
    texts = [page.find("#dump option").text,
             page.driver.find_elements("css selector", "#chart text")[-1].text]
    assert all(re.search(r"\d+ Nov \d\d:\d\d:\d\d", text) for text in texts)
