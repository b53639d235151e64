"""Whichever two dumps a reader compares, the page says what `heaptally diff` says."""
import itertools
import os
import random
import time
from pathlib import Path

import pytest

from agents import serving
from browser import as_bytes, assert_interval
from puppet import puppet
from support import build_host, heaptally, heaptally_json

FIRST_RUNS_ROUNDS = 5
PAIRS = 7  # of each series, for each of two types


def dump_round(host, pids, scanned):
    """The files of one dump of each process, the master's first."""
    before, began = set(Path("dumps").iterdir()), time.monotonic()
    for number, pid in pids.items():
        if number in scanned:
            heaptally("dump", pid, "--holders", "-o", f"dumps/scan.{time.time_ns()}.pb.gz")
        else:
            host.do(number, "dump")
    time.sleep(time.monotonic() - began)  # rounds are told apart by the longest pause
    return set(Path("dumps").iterdir()) - before


def run_service(chance, round_count):
    """Each round's files. In between, the processes work, and workers come and go."""
    rounds, numbers = [], itertools.count(1)
    with puppet(program=build_host("service.c"), out="dumps/", rate="16K", seed=1) as host:
        pids = {0: host.pid}
        host.do(0, "hold", 2000, 1000)
        for number in range(round_count):
            if len(pids) > 1 and chance.random() < 0.5:
                host.do(leaver := chance.choice([*pids][1:]), "kill")
                del pids[leaver]
            for _ in range(chance.choice((0, 1, 1, 2))):
                pids[next(numbers)] = host.do("spawn")
            for process in pids:
                host.do(process, "hold", chance.randrange(300, 900), chance.choice((200, 3000)))
                host.do(process, chance.choice(("drop", "lose")), chance.randrange(300))
                host.do(process, "churn", chance.randrange(500), 2000)
            scanned = [process for process in pids if number == 2 or chance.random() < 0.15]
            rounds.append(dump_round(host, pids, scanned))
        for worker in [*pids][1:]:
            host.do(worker, "kill")
    return rounds


def run_twice(chance):
    Path("dumps").mkdir()
    return run_service(chance, FIRST_RUNS_ROUNDS) + run_service(chance, 3)


def assert_as_diff(page, address, view, *arguments):
    for kind in ("inuse_space", "alloc_space"):
        page.driver.get(f"{address}#type={kind}&{view}")
        diff = heaptally_json("diff", *arguments, "--type", kind, "-n0")
        cells = page.rows()
        real = page.texts("#table tr:has(td:nth-child(4):is(.grew, .shrank)) .name")
        assert set(real) == {row["name"] for row in diff["rows"] if row["significant"]}, view
        for row in diff["rows"]:
            assert [as_bytes(cell) for cell in cells[row["name"]][:3]] == pytest.approx(
                [row["before"], row["after"], row["delta"]], rel=0.006), (view, kind, row)
            assert_interval(cells[row["name"]][3], row)


def menu(page, attribute):
    return page.driver.execute_script(
        f"return [...document.querySelectorAll('#base option')].slice(1).map((o) => o.{attribute})")


@pytest.mark.parametrize("seed", [1, 2])
def test_any_two_files_compare_as_in_diff(page, seed):
    chance = random.Random(seed)
    run_twice(chance)
    page.report("dumps")
    address = page.driver.current_url.partition("#")[0]
    files = [f"dumps/{text.split(' · ')[-1]}" for text in menu(page, "text")]
    around_a_scan = [(1, 3), (1, 2), (2, 4), (4, 2)]
    assert "scan" in files[2]
    for base, dump in around_a_scan + [chance.sample(range(len(files)), 2) for _ in range(4)]:
        assert_as_diff(page, address, f"base={base + 1}&dump={dump + 1}", files[base], files[dump])


def assert_rounds_as_diff(page, address, rounds, pairs):
    ids = menu(page, "dataset.id")
    assert len(ids) == len(rounds)
    for base, dump in pairs:
        folder = Path(f"from_{base}_to_{dump}")
        folder.mkdir()
        for file in set().union(*rounds[base:dump + 1]):
            os.link(file, folder / file.name)
        assert_as_diff(page, address, f"base={ids[base]}&dump={ids[dump]}", "--all", folder)


@pytest.mark.parametrize("seed", [1, 2])
def test_any_two_rounds_of_a_service_compare_as_in_diff(page, seed):
    chance = random.Random(seed)
    rounds = run_twice(chance)
    # Across the restart alone no process has two dumps, and diff refuses.
    pairs = chance.sample([pair for pair in itertools.combinations(range(len(rounds)), 2)
                           if pair != (FIRST_RUNS_ROUNDS - 1, FIRST_RUNS_ROUNDS)], PAIRS)
    page.report("dumps", "--all")
    assert_rounds_as_diff(page, page.driver.current_url.partition("#")[0], rounds, pairs[2:])
    with serving("dumps", "--all") as server:
        page.open(address := f"http://127.0.0.1:{server.port}/")
        assert_rounds_as_diff(page, address, rounds, pairs[:2])
        page.driver.get("about:blank")


def test_a_new_worker_does_not_hide_what_its_master_grew_by(page):
    Path("dumps").mkdir()
    with puppet(program=build_host("service.c"), out="dumps/") as host:
        pids = {0: host.pid}
        dump_round(host, pids, [])
        host.do(0, "hold", 100, 1024)
        pids[1] = host.do("spawn")
        for _ in range(2):
            dump_round(host, pids, [])
    rows = {row["name"]: row["delta"] for row in heaptally_json("diff", "--all", "dumps")["rows"]}
    assert rows["master_holds"] == 100 * 1024
    page.report("dumps", "--all", view="base=1")
    assert page.rows()["master_holds"][2] == "+100 KiB"


def test_what_a_scan_finds_lost_since_the_last_has_the_interval_of_diff(page):
    with puppet(program=build_host("service.c"), rate="16K", seed=1) as host:
        host.do(0, "hold", 4000, 1000)
        for name in ("before", "after"):
            host.do(0, "lose", 1000)
            heaptally("dump", host.pid, "--holders", "-o", name)
    page.report("before", "after", view="base=1")
    assert page.rows()["master_holds"][2] == "0 B"
    page.actions().move_to_element(
        page.element_with("lost", "#labels [aria-label=held] .name")).perform()
    shown = page.tooltip()["95% interval"]
    page.click("lost", "#labels [aria-label=held] .name")
    [row] = heaptally_json("diff", "before", "after", "--tagfocus", "held=lost")["rows"]
    assert_interval(shown, row)
    assert_interval(page.rows()["master_holds"][3], row)
