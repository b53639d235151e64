"""Drives the report page in Chromium, the way that a reader would."""
import contextlib
import os
import shutil
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from support import heaptally, wait_for

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--window-size=1400,1800"]
ROW_HEIGHT = 21


@contextlib.contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


class Page:
    def __init__(self, driver):
        self.driver = driver

    def report(self, *arguments, view=""):
        """Writes a report and opens it."""
        heaptally("report", *arguments, "-o", "report.html")
        self.open(f"{Path('report.html').resolve().as_uri()}#{view}")

    def open(self, address):
        self.driver.get("about:blank")
        self.driver.get(address)
        wait_for(lambda: "Opening" not in self.text("#loading"), "the page")
        assert self.text("#loading") == ""

    def complaints(self):
        """The errors and policy violations that the browser has logged since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def view(self):
        return dict(parse_qsl(urlsplit(self.driver.current_url).fragment))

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
        self.element_with(text, selector).click()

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
            "[...row.cells].slice(1).map((cell) => cell.textContent)])"))

    def move_to(self, selector, across, down):
        """Actions that put the pointer a share of the way across an element, and pixels down."""
        element = self.find(selector)
        width, height = element.size["width"], element.size["height"]
        return self.actions().move_to_element_with_offset(
            element, int((across - 0.5) * width), int(down - height / 2))

    def box(self, depth, across):
        return self.move_to("#flame-canvas", across, (depth + 0.5) * ROW_HEIGHT)

    def box_colour(self, depth, across):
        """Red, green, blue and opacity, near the top of a box, where no text is."""
        return self.driver.execute_script(
            "const canvas = document.getElementById('flame-canvas');"
            "const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');"
            "copy.drawImage(canvas, 0, 0);"
            "return [...copy.getImageData(canvas.width * arguments[0], arguments[1], 1, 1).data]",
            across, depth * ROW_HEIGHT + 1)

    def tooltip(self):
        terms = zip(self.texts("#tooltip dt"), self.texts("#tooltip dd"))
        return {"name": self.text("#tooltip > .name"), **dict(terms)}

    def hover(self, depth, across):
        self.box(depth, across).perform()
        return self.tooltip()
