"""The page of `heaptally serve`, while snapshots come and processes end."""
import contextlib
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from agents import agent, serving
from puppet import Puppet, puppet
from support import build_host, free_port, wait_for

QUICK = ("--interval", "100ms")


@pytest.fixture
def page(page):
    """Servers end under these pages, which Chromium logs."""
    yield page
    complaints = page.complaints()
    page.driver.get("about:blank")
    assert [text for text in complaints + page.complaints()
            if not re.search("net::ERR_|status of 503", text)] == []


@pytest.fixture
def host():
    with puppet() as process:
        process.do("first", 10, 1000)
        yield process


def address_of(server):
    return f"http://127.0.0.1:{server.port}/"


def moments(page):
    return page.driver.execute_script(
        "return [...document.querySelectorAll('#base option')].slice(1)"
        ".map((option) => Number(option.dataset.id))")


def newest_moment(page):
    return max(moments(page), default=-1)  # the menu is empty until there are two


def wait_for_snapshots(page, count):
    for _ in range(count):
        newest = newest_moment(page)
        wait_for(lambda: newest_moment(page) > newest, "a snapshot")


def grow(page, host, shown):
    host.do("second", 1, 100)
    wait_for(lambda: page.selves().get("hold_second") == shown, "the page to follow")


def test_the_page_follows_a_bounded_history_until_it_is_pinned(page, host):
    with serving(host.pid, *QUICK, "--history", 3) as server:
        page.open(address_of(server))
        assert page.text("#live") == "Live" and page.text("#pin").startswith("Following the latest")
        # One from the program's first second goes when the next comes.
        wait_for(lambda: len(moments(page)) > 1, "a snapshot that stays")
        for shown in ("100 B", "200 B", "300 B"):
            grow(page, host, shown)
        assert len(moments(page)) == 3
        page.find("#pin").click()
        view = page.view()
        host.do("second", 1, 100)
        wait_for(lambda: moments(page)[-1] > int(view["dump"]) or page.text("#live-note"))
        assert page.selves()["hold_second"] == "300 B" and page.text("#pin").startswith("Pinned")
        page.find("#pin").click()
        wait_for(lambda: page.selves()["hold_second"] == "400 B", "the page to follow again")
        wait_for(lambda: len(moments(page)) == 3 and page.text("#live") == "Live")
        Select(page.find("#dump")).select_by_index(0)
        assert "hold_second" not in page.rows()


def add_dump(dump, number):
    Path(shutil.copy(dump, "new")).rename(f"dumps/{number}.pb.gz")


@pytest.fixture
def folder(exact):
    Path("dumps").mkdir()
    for number, dump in enumerate(exact[:4]):
        add_dump(dump, number)
    return "dumps"


def test_a_chosen_comparison_outlives_thinning_and_its_files(page, exact, folder):
    with serving(folder, "--interval", "1s", "--history", 4) as server:
        page.open(f"{address_of(server)}#direction=bottom-up&search=remember")
        assert page.text("#live") == "Watching files"
        Select(page.find("#dump")).select_by_index(2)
        Select(page.find("#base")).select_by_index(2)
        view, chosen = page.view(), moments(page)[1:3]
        wait_for(lambda: page.driver.execute_script(
            "return performance.getEntriesByType('resource')"
            ".some((entry) => entry.name.endsWith(arguments[0]))", f"base={view['base']}"))
        os.remove("dumps/1.pb.gz")
        for number in (4, 5, 7):
            newest = moments(page)[-1]
            add_dump(exact[number], number)
            wait_for(lambda: moments(page)[-1] != newest, "the new dump")
            assert moments(page)[1:3] == chosen and len(moments(page)) == 4
        assert page.view() == view and page.rows()["remember_order"][2] == "+256 KiB"
        Select(page.find("#dump")).select_by_value("latest")
        assert page.rows()["remember_order"][2] == "+1.50 MiB" and len(page.rows()) == 1


def test_a_moment_that_the_server_has_dropped_stays_on_the_page(page, exact, folder):
    with serving(folder, "--interval", "1s") as server:
        page.open(address_of(server))
        page.click("Watching files")
        os.remove("dumps/1.pb.gz")
        assert server.get("/").status == 200
        Select(page.find("#dump")).select_by_index(1)
        page.click("Paused")
        wait_for(lambda: "no longer has" in page.text("#live-note"), "the note")
        assert page.selves()["remember_order"] == "512 KiB" and page.text("#live") == "Paused"
        page.find("#pin").click()
        wait_for(lambda: len(moments(page)) == 3 and not page.text("#live-note"), "the rest")


def test_a_card_that_appears_does_not_move_what_is_pointed_at(page, exact):
    Path("dumps").mkdir()
    add_dump(exact[1], 1)
    with serving("dumps", "--interval", "1s") as server:
        page.open(address_of(server))
        name = page.hover(1, 0.3)["name"]
        top = "return document.getElementById('flame').getBoundingClientRect().top"
        before = page.driver.execute_script(top)
        assert name and not page.text("#chart-card")
        add_dump(exact[2], 2)
        wait_for(lambda: page.text("#chart-card"), "the chart")
        assert page.driver.execute_script(top) == pytest.approx(before, abs=1)
        assert page.tooltip()["name"] == name


def test_a_snapshot_takes_no_tooltip_focus_or_selection(page, host):
    with serving(host.pid, *QUICK) as server:
        page.open(f"{address_of(server)}#direction=bottom-up&focus=hold_")
        wait_for_snapshots(page, 1)  # the chart must not come between aiming and moving
        page.hover(1, 0.3)
        grow(page, host, "100 B")
        assert page.tooltip()["name"] == "hold_first" and page.tooltip()["Share"] == "99.0%"
        page.move_to("h1", 0.5, 5).perform()
        page.press("t", Keys.DOWN)
        grow(page, host, "200 B")
        assert page.focused() == page.tooltip()["name"] == "hold_second"
        page.press("g", Keys.DOWN)
        grow(page, host, "300 B")
        assert page.tooltip()["name"] == "hold_first"
        page.driver.execute_script("document.querySelector('#leaks button').focus()")
        name = page.focused()
        wait_for_snapshots(page, 1)
        assert page.focused() == name is not None
        page.driver.execute_script(
            "getSelection().selectAllChildren(document.querySelector('#table .name'))")
        host.do("second", 1, 100)
        wait_for(lambda: "selected" in page.text("#live"), "the page to hold back")
        assert page.driver.execute_script("return `${getSelection()}`") == "hold_first"
        page.find("h1").click()
        wait_for(lambda: page.selves()["hold_second"] == "400 B", "the page to go on")


@contextlib.contextmanager
def service(port):
    with agent("run", "--rate", 1, "--serve", f"127.0.0.1:{port}", "--serve-interval", "100ms",
               "--", build_host("puppet.c")) as server:
        yield server, Puppet(server.process)


def test_an_ended_runs_history_stays_through_a_restart(page):
    port = free_port()
    with service(port) as (server, first):
        first.do("first", 10, 1000)
        page.open(address_of(server))
        wait_for(lambda: "hold_first" in page.rows(), "the first run")
        wait_for_snapshots(page, 1)
    wait_for(lambda: page.text("#live") == "No connection", "the end")
    assert "stops when its process ends" in page.text("#live-note.off")
    history = moments(page)
    with service(port) as (server, second):
        second.do("second", 1, 100)
        wait_for(lambda: "hold_second" in page.rows(), "the second run")
        assert page.text("#live") == "Live" and "hold_first" not in page.rows()
        assert moments(page)[:len(history)] == history
        assert re.search(r"pid \d+ has ended", page.text("#warnings"))
        assert len(page.driver.find_elements("css selector", "#chart .run.ended line")) == 1
        Select(page.find("#dump")).select_by_index(len(history) - 1)
        assert page.selves()["hold_first"] == "9.77 KiB" and "hold_second" not in page.rows()
        assert "hold_first" in page.texts("#leaks .name")


def test_a_killed_process_is_not_called_live(page):
    with puppet(ledger=".") as host, serving(".", *QUICK) as server:
        host.do("first", 10, 1000)
        page.open(address_of(server))
        assert page.text("#live") == "Live"
        host.kill()
        wait_for(lambda: page.text("#live") == "Ended", "the end")
        assert "has ended" in page.text("#live-note.off")
        assert page.selves()["hold_first"] == "9.77 KiB"


def test_the_blank_first_snapshot_goes(page):
    with puppet(rate="16M", seed=1) as host, serving(host.pid) as server:
        page.open(address_of(server))
        assert "nothing was sampled" in page.text("#warnings")
        host.do("first", 4, 64 << 20)
        page.open(address_of(server))
        assert page.text("#warnings") == page.text("#chart-card") == ""
        assert "hold_first" in page.rows()


def test_a_password_in_the_address_works_and_the_other_routes_are_linked(page, host):
    Path("token").write_text("a-token-for-this-test-only\n")
    with serving(host.pid, *QUICK, "--token-file", "token") as server:
        page.open(address_of(server).replace("//", "//me:a-token-for-this-test-only@"))
        wait_for_snapshots(page, 1)  # the chart must not come between aiming and clicking
        page.click("Bottom-up")
        assert page.view() == {"direction": "bottom-up"}
        grow(page, host, "100 B")
        own = page.driver.current_window_handle
        for link, text in (("/metrics", "heaptally_site_live_bytes"), ("/debug/pprof/", "allocs")):
            page.click(link, "a")
            [tab] = wait_for(lambda: set(page.driver.window_handles) - {own}, "a new tab")
            page.driver.switch_to.window(tab)
            try:
                wait_for(lambda: text in page.text("body"), link)
            finally:
                page.driver.close()
                page.driver.switch_to.window(own)
        assert page.selves()["hold_second"] == "100 B"  # the page was never left
        assert [text for text in page.complaints() if "favicon" not in text] == []


def test_a_snapshot_from_before_start_up_is_over_does_not_stay(page):
    before_ms = time.time() * 1000
    with service(free_port()) as (server, host):
        host.do("first", 1, 100)
        assert server.get("/").status == 200
        host.do("second", 100, 1 << 16)
        page.open(address_of(server))
        wait_for_snapshots(page, 1)
        assert min(moments(page)) >= before_ms + 990


def test_a_moment_that_is_gone_is_not_called_pinned(page, host):
    with serving(host.pid, *QUICK) as server:
        page.open(f"{address_of(server)}#dump=1234")
        assert page.text("#pin").startswith("Following") and "not hold" in page.text("#warnings")
        page.find("#pin").click()
        assert page.text("#pin").startswith("Pinned") and page.view() != {"dump": "1234"}


def test_a_frozen_server_is_not_live_and_a_click_on_that_does_not_pause(page, host):
    with serving(host.pid, *QUICK) as server:
        page.open(address_of(server))
        server.process.send_signal(signal.SIGSTOP)
        try:
            wait_for(lambda: page.text("#live.off") == "Not answering", "the header")
            page.click("Not answering")
        finally:
            server.process.send_signal(signal.SIGCONT)
        grow(page, host, "100 B")
        wait_for(lambda: page.text("#live") == "Live", "the header")


def test_a_page_of_an_empty_directory_waits_for_the_first_dump(page, exact):
    Path("dumps").mkdir()
    with serving("dumps") as server:
        page.driver.get(address_of(server))
        wait_for(lambda: page.text("h1") == "Waiting for a profile", "the notice")
        add_dump(exact[1], 1)
        wait_for(lambda: "remember_order" in page.rows(), "the report")


@contextlib.contextmanager
def losing_service():
    with puppet(program=build_host("service.c")) as host:
        host.do("spawn")
        host.do(1, "hold", 4096, 1024)
        host.do(1, "lose", 3072)
        yield host


def test_a_button_scans_the_heap_and_thinning_spares_the_scan(page):
    with losing_service() as host, serving(
            host.pid, "--all", "--allow-rate", *QUICK, "--history", 2) as server:
        score = Path(f"/proc/{server.process.pid}/oom_score_adj")
        score_before = score.read_text()
        page.open(address_of(server))
        page.driver.execute_script(
            "window.seen = []; const status = document.getElementById('scan-status');"
            "new MutationObserver(() => seen.push(status.textContent))"
            ".observe(status, {childList: true})")
        page.click("Lost or held? Scan the heap")
        wait_for(lambda: "3.00 MiB lost" in page.text("#scan"), "the scan")
        assert page.driver.execute_script("return seen")[0].startswith("Scanning")
        wait_for_snapshots(page, 2)
        assert "3.00 MiB lost" in page.text("#scan") and "lost" in page.texts("#answer .badge")
        assert page.text("#scan-status") == "" and score.read_text() == score_before
        assert server.get("/scan", "POST", Sec_Fetch_Site="cross-site").status == 403


def test_where_no_scan_is_allowed_the_page_gives_the_command(page):
    with losing_service() as host, serving(host.pid, "--all") as server:
        page.open(address_of(server))
        assert page.texts("#scan button") == [] and server.get("/scan", "POST").status == 403
        assert page.texts("#scan code")[0] == f"heaptally why {host.pid}"
        assert "PID" not in page.text("main")
