"""Drives the report page in a browser, the way that a reader would.

The browser is Chromium, or with TEST_BROWSER=firefox it is Firefox, which needs geckodriver.
"""
import contextlib
import os
import shutil
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.firefox.service import Service as FirefoxService

from support import KIB, MIB, heaptally, wait_for

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--window-size=1400,1800"]
ROW_HEIGHT = 21
IS_FIREFOX = os.environ.get("TEST_BROWSER") == "firefox"

# Firefox's driver does not hand over the browser's log, so there the page keeps one.
KEEP_COMPLAINTS = """
    window.complaints = [];
    for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"])
        addEventListener(kind, (event) => complaints.push(`${event.message ?? event.reason}`));
"""


@contextlib.contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


@contextlib.contextmanager
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or shutil.which("firefox")
    for flag in ("-headless", "--width=1400", "--height=1800"):
        options.add_argument(flag)
    driver_path = shutil.which("geckodriver")
    assert driver_path, "geckodriver is not on the PATH; conda-forge has it"
    with webdriver.Firefox(service=FirefoxService(driver_path, log_path=os.devnull),
                           options=options) as driver:
        yield driver


chosen_browser = firefox if IS_FIREFOX else chromium


def as_bytes(text):
    number, unit = text.replace("−", "-").split()
    return float(number) * {"B": 1, "KiB": KIB, "MiB": MIB, "GiB": KIB * MIB,
                            "TiB": MIB * MIB}[unit]


def assert_interval(text, row):
    """The page shows three digits."""
    if row["low"] == row["high"]:
        assert text == "exact"
    else:
        assert [as_bytes(end) for end in text.split(" to ")] == pytest.approx(
            [row["low"], row["high"]], rel=0.006, abs=1)


class Page:
    def __init__(self, driver):
        self.driver = driver

    def report(self, *arguments, view="", width=None):
        """Writes a report and opens it."""
        heaptally("report", *arguments, "-o", "report.html")
        self.open(f"{Path('report.html').resolve().as_uri()}#{view}", width)

    def open(self, address, width=None):
        """With a width, the page is in a frame, since no browser's window gets very narrow."""
        self.driver.get("about:blank")
        if width:
            Path("frame.html").write_text(
                f'<iframe src="{address}" width={width} height=1500 frameborder=0></iframe>')
            self.driver.get(Path("frame.html").resolve().as_uri())
            self.driver.switch_to.frame(0)
        else:
            self.driver.get(address)
        wait_for(lambda: "Opening" not in self.text("#loading"), "the page")
        assert self.text("#loading") == ""
        if IS_FIREFOX:
            self.driver.execute_script(KEEP_COMPLAINTS)

    def complaints(self):
        """The errors and policy violations that the browser has logged since the last call."""
        if IS_FIREFOX:
            return self.driver.execute_script("return window.complaints?.splice(0) ?? []")
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def view(self):
        return dict(parse_qsl(self.driver.execute_script("return location.hash.slice(1)")))

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        """The text of each element that can be seen."""
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter((each) => each.checkVisibility()).map((each) => each.innerText)", selector)

    def text(self, selector):
        return "".join(self.texts(selector))

    def element_with(self, text, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[1])]"
            ".find((each) => each.checkVisibility() && each.innerText === arguments[0])",
            text, selector)

    def click(self, text, selector="button"):
        def clicked():
            # A live page may redraw it after it is found. The driver then sends no click at all.
            with contextlib.suppress(StaleElementReferenceException):
                self.element_with(text, selector).click()
                return True
        wait_for(clicked, f"a click on {text}")

    def actions(self):
        return ActionChains(self.driver, duration=0)

    def press(self, *keys, shift=False):
        actions = self.actions().key_down(Keys.SHIFT) if shift else self.actions()
        actions.send_keys(*keys).key_up(Keys.SHIFT).perform()

    def rows(self):
        """The table, from each row's function to its other cells."""
        return dict(self.driver.execute_script(
            "return [...document.querySelectorAll('#table tr[data-id]')].map((row) => ["
            "'  '.repeat(row.ariaLevel - 1) + row.querySelector('.name').textContent,"
            "[...row.cells].slice(1, -1).map((cell) => cell.textContent)])"))

    def selves(self):
        """The Self of each row that has any."""
        return {name: cells[0] for name, cells in self.rows().items()
                if cells[0] not in ("0 B", "0")}

    def act_on(self, name, action):
        """Presses a row's Highlight, Only or Drop."""
        row = self.element_with(name, "#table .name").find_element(By.XPATH, "ancestor::tr")
        row.find_element(By.XPATH, f".//button[.='{action}']").click()

    def type(self, selector, text):
        """Replaces the text in a box."""
        box = self.find(selector)
        box.send_keys(Keys.CONTROL, "a")
        box.send_keys(text or Keys.BACKSPACE)

    def tap(self, element, across, down=None):
        """A share of the way across an element and, unless in its middle, so many pixels down."""
        below_middle = 0 if down is None else int(down - element.size["height"] / 2)
        actions = ActionBuilder(self.driver, mouse=PointerInput("touch", "finger"), duration=0)
        actions.pointer_action.move_to(element, int((across - 0.5) * element.size["width"]),
                                       below_middle)
        actions.pointer_action.pointer_down().pointer_up()
        actions.perform()

    def focused(self):
        """The id of what has the keyboard's focus, or else its first line of text."""
        return self.driver.execute_script(
            "const {id, innerText, tagName} = document.activeElement;"
            "return tagName === 'BODY' ? null : id || innerText.trim().split(/[\\t\\n]/)[0]")

    def move_to(self, selector, across, down):
        """Actions that put the pointer a share of the way across an element, and pixels down."""
        element = self.find(selector)
        width, height = element.size["width"], element.size["height"]
        return self.actions().move_to_element_with_offset(
            element, int((across - 0.5) * width), int(down - height / 2))

    def box(self, depth, across):
        return self.move_to("#flame-canvas", across, (depth + 0.5) * ROW_HEIGHT)

    def box_colour(self, depth, across, down=1):
        """Red, green, blue and opacity. The default is near the top of a box, where no text is."""
        return self.driver.execute_script(
            "const canvas = document.getElementById('flame-canvas');"
            "const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');"
            "copy.drawImage(canvas, 0, 0);"
            "return [...copy.getImageData(canvas.width * arguments[0], arguments[1], 1, 1).data]",
            across, depth * ROW_HEIGHT + down)

    def tooltip(self):
        terms = zip(self.texts("#tooltip dt"), self.texts("#tooltip dd"))
        return {"name": self.text("#tooltip > .name"), **dict(terms)}

    def hover(self, depth, across):
        self.box(depth + 0.1, across).perform()  # in Firefox a move to the same place is no event
        self.box(depth, across).perform()
        return self.tooltip()
