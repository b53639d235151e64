"""The page's patterns, its search and its labels."""
import random
import re
from pathlib import Path

import pytest

from pprof_builder import Builder
from support import HOSTS, flats, heaptally, refusal

GO_SERVE = "net/http.(*conn).serve"


@pytest.fixture
def heap():
    builder = Builder().mapping("/bin/app", 0x400000)
    builder.sample(["lpInsert", "main"], 400).sample(["dictAdd", "main"], 200)
    builder.sample(["read", GO_SERVE], 100).sample(["operator[]", "main"], 50)
    return builder.sample([0x480000, "main"], 25).write("heap")


def test_a_bad_pattern_gets_the_commands_message_and_is_not_applied(page, heap):
    page.report(heap)
    for box, text in [("ignore", "(lpInsert|dict"), ("ignore", "*dict*"), ("focus", "dict("),
                      ("search", "dict("), ("hide", "[a-"), ("hide", "main)")]:
        page.type(f"#{box}", text)
        cause = re.search("not a regular expression: .*", refusal("top", heap, "--ignore", text))
        assert cause[0] in page.text("#pattern-notes .error")
        assert page.find(f"#{box}").get_attribute("aria-invalid") == "true"
        assert page.text("#total .value") == "775 B" and page.text("#matched") == ""
        page.type(f"#{box}", "")
        assert page.text("#pattern-notes") == ""
    page.type("#ignore", "absent")
    assert page.text("#pattern-notes") == "Drop stacks with: no function, file or module matches."


def test_a_pattern_drops_what_it_drops_in_the_command(page, heap):
    page.report(heap)
    for text in ["(?i)DICT", r"\Qoperator[\E", "^[[:lower:]]{2}I", "^(?=.*Add)d", "^l(?!p)|read",
                 GO_SERVE, f"{GO_SERVE}|dictAdd", "operator[]", "app+0x80000"]:
        page.type("#ignore", text)
        kept = flats(heap, "--ignore", text)
        assert page.selves() == {name: f"{size} B" for name, size in kept.items()}, text
        assert len(kept) < 5


def test_the_pages_expressions_agree_with_pythons(page, heap):
    choose = random.Random(1)

    def expression(depth):
        atoms = ["a", "b", ".", "[ab]", "[^a]", r"\w", r"\."]
        parts = []
        for _ in range(choose.randint(1, 3)):
            atom = (f"({expression(depth - 1)}|{expression(depth - 1)})"
                    if depth and choose.random() < 0.3 else choose.choice(atoms))
            parts += [choose.choice(["", "", "", "", "^", r"\b", "(?=a)", "(?!.b)"]), atom,
                      choose.choice(["", "", "*", "+", "?", "{2}", "{1,2}", "{2,}"])]
        return "".join(parts) + choose.choice(["", "", "$"])

    sources = [expression(2) for _ in range(300)]
    texts = ["".join(choose.choices("ab.c", k=choose.randint(0, 7))) for _ in range(40)]
    # The page's policy would not let the test import its modules.
    html = heaptally("report", heap).stdout
    Path("open.html").write_text(re.sub('<meta http-equiv.*', "", html, count=1).replace(
        'import "heaptally/main.js";',
        'import "heaptally/main.js"; import * as regex from "heaptally/regex.js";'
        "window.regex = regex;"))
    page.open(Path("open.html").resolve().as_uri())
    found = page.driver.execute_script(
        "return arguments[0].map((source) => arguments[1].map(regex.compile(source, false)))",
        sources, texts)
    assert found == [[bool(re.search(source, text)) for text in texts] for source in sources]


@pytest.mark.parametrize("typed, left", [
    (GO_SERVE, 275), ("http.(*conn", 275), ("operator[]", 325), ("app+0x8", 350), ("dict(", 375),
    ("(?i)DICT", 175), (r"\Qdict", 175)])
def test_drop_adds_to_whatever_was_typed(page, heap, typed, left):
    page.report(heap)
    page.type("#ignore", typed)
    page.act_on("lpInsert", "Drop")
    assert page.text("#total .value") == f"{left} B" and page.text("#pattern-notes") == ""


def test_filters_tell_lines_apart(shop):
    north = (HOSTS / "shop.c").read_text().splitlines().index(
        '    remember_order("north", 192);') + 1
    shop.click("Lines")
    shop.act_on(f"serve shop.c:{north}", "Drop")
    assert shop.text("#total .value") == "5.50 MiB"
    shop.act_on(f"serve shop.c:{north + 1}", "Only")
    assert shop.text("#total .value") == "512 KiB"
    shop.click("Lines")
    shop.click("Clear filters")
    shop.type("#search", f"shop.c:{north}")
    assert shop.text("#matched").endswith("· 1.50 MiB") and list(shop.rows()) == ["serve"]
    shop.type("#focus", f"hosts/shop.c:{north}")
    assert shop.text("#total .value") == "1.50 MiB"
    shop.type("#focus", f"shop.c:{north // 10}")
    assert shop.text("#total .value") == "0 B"


def test_a_search_counts_a_wrapper_and_leads_to_it(shop):
    plain = shop.box_colour(2, 0.3, down=18)
    shop.type("#search", "xmalloc")
    assert shop.text("#matched") == "57.1% matched · 4.00 MiB"
    assert shop.box_colour(2, 0.3, down=18) != plain and shop.box_colour(2, 0.3, down=18)[3] == 255
    shop.click("Show it in Wrappers")
    assert shop.selves() == {"xmalloc": "4.00 MiB"}
    shop.type("#ignore", "catalogue")
    assert shop.text("#matched") == "No match in what the filters keep"


def test_a_match_that_has_no_box_is_marked_and_can_be_reached(page):
    builder = Builder().sample(["left", "main"], 10 ** 6).sample(["right", "main"], 10 ** 6 - 9)
    page.report(builder.sample(["needle", "sliver", "right", "main"], 3).write("heap"))

    def is_underlined(depth, across):
        return page.box_colour(depth, across, down=18)[3] > page.box_colour(depth, across)[3]

    page.type("#search", "needle")
    assert [is_underlined(*box) for box in ((2, 0.8), (2, 0.3), (1, 0.5))] == [True, False, False]
    page.box(2, 0.3).click().perform()
    assert is_underlined(1, 0.5) and "outside the zoom" in page.text("#search-note")
    page.click("Go to the largest")
    assert page.view()["zoom"].startswith("needle@") and "outside" not in page.text("#search-note")


def test_no_pattern_freezes_the_page(page):
    page.report(Builder().sample(["a_long_name_" * 20], 1).write("heap"))
    page.type("#search", r"(\w+.)*Zq")
    assert page.text("#matched") == "No match"
    page.type("#search", "((a{999}){999}){999}")
    assert "too large" in page.text("#pattern-notes")


def labels_of(page, key):
    return dict(text.split("\n") for text in page.texts(f"#labels [aria-label={key}] button"))


def test_a_chosen_label_narrows_the_other_keys_and_the_unlabelled_have_a_value(page):
    builder = Builder().sample(["a"], 1, tenant="acme", route="get").sample(["b"], 2, tenant="acme")
    builder.sample(["c"], 40, tenant="bolt", route="get").sample(["d"], 500, route="put")
    page.report(builder.write("heap"))
    assert page.texts("#labels [aria-label=tenant] button .name") == ["(none)", "bolt", "acme"]
    page.click("acme", "#labels .name")
    assert labels_of(page, "route") == {"(none)": "2 B", "get": "1 B"}
    assert labels_of(page, "tenant") == {"(none)": "500 B", "bolt": "40 B", "acme": "3 B"}
    page.click("tenant=acme", ".chip .name")
    page.click("(none)", "#labels [aria-label=tenant] .name")
    assert page.selves() == {"d": "500 B"}


def test_cards_that_ignore_a_filter_say_so(page, sampled):
    page.report(*sampled)
    cards = ["#leaks-card h2 ~ *", "#memory-card h2 ~ *", "#resident h2", "#leak-count h2"]
    assert not any("filters" in page.text(card) for card in cards)
    page.click("south", "#labels .name")
    assert all("filters" in page.text(card) for card in cards)
