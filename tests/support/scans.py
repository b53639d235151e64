"""Scans the programs in tests/hosts/holders, and marks the results against their answers."""
import contextlib
import json
import re
import xml.etree.ElementTree as ElementTree
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from support import HOSTS, build_host, heaptally, heaptally_json, profiled, run, started

UNTUNED = ["untuned_cxx.cc", "untuned_c.c", "untuned_rust.rs"]
ONLY_SITES = ["--focus", r"\bsite_", "--show", r"\bsite_\w+$"]


@contextlib.contextmanager
def waiting(source, *arguments, rate=1, malloc_conf="", env=None, **options):
    """Starts a program, and waits for its first line, which is then its `said`."""
    env = (env or profiled(rate=rate)) | {"MALLOC_CONF": malloc_conf}
    with started(build_host(f"holders/{source}"), *arguments, env=env, **options) as process:
        process.said = int(process.stdout.readline())
        yield process


def sites_in(report):
    return {row["name"].rpartition("::")[2]: row for row in report["rows"]}


def scan(source, *flags):
    """The rows of `heaptally holders`, one for each site_ function."""
    return sites_in(heaptally_json("holders", source, *ONLY_SITES, *flags))


def answers_of(source):
    text = (HOSTS / "holders" / source).read_text()
    return {site: answer for answer, site in
            re.findall(r"// answer: ([^\n]+)\n(?:#.*\n)?.*?(site_\w+)\(", text)}


def is_right(row, answer):
    if answer in ("lost", "doubtful"):
        return row[answer] > row["live"] / 2
    largest = row["holders"][0]["root"] if row["held"] > row["live"] / 2 else ""
    return largest.startswith(tuple(answer.split("|")))


class Marks(NamedTuple):
    held_sites: int
    wrong_holders: list
    falsely_lost: list
    lost_share: float  # of the bytes that are really lost
    lost_or_doubtful_share: float


def mark(rows, answers):
    assert set(rows) == set(answers)
    lost = [rows[site] for site, answer in answers.items() if answer == "lost"]
    held = [site for site, answer in answers.items() if answer not in ("lost", "doubtful")]
    live = sum(row["live"] for row in lost)
    return Marks(len(held),
                 [site for site in held if not is_right(rows[site], answers[site])],
                 [site for site in answers if answers[site] != "lost" and rows[site]["lost"]],
                 sum(row["lost"] for row in lost) / live,
                 sum(row["lost"] + row["doubtful"] for row in lost) / live)


def marks_of(source, **settings):
    with waiting(source, **settings) as host:
        return mark(scan(host.pid), answers_of(source))


def check(*argv, flags=(), status=1, **options):
    """The JSON report of `heaptally check`."""
    heaptally("check", "--json", "-o", "check.json", *flags, "--", *argv, status=status, **options)
    return json.loads(Path("check.json").read_text())


VALGRIND = ["valgrind", "--leak-check=full", "--show-leak-kinds=definite,indirect", "--xml=yes",
            "--xml-file=valgrind.xml", "--undef-value-errors=no", "--show-below-main=yes",
            "--child-silent-after-fork=yes"]


def valgrind_losses(folder="."):
    """What a run of VALGRIND in a folder called definitely or indirectly lost."""
    return [error for error in ElementTree.parse(Path(folder, "valgrind.xml")).iter("error")
            if error.findtext("kind") in ("Leak_DefinitelyLost", "Leak_IndirectlyLost")]


def site_key(addresses):
    """A stack as the offsets of its innermost calls within their pages, which are the same under
    both tools and need no symbols."""
    return tuple(address % 4096 for address in addresses)[:4]


def lost_sites_by_valgrind(*argv, **options):
    """How many objects were lost from each stack."""
    run(*VALGRIND, *argv, status=None, **options)
    sites = Counter()
    for error in valgrind_losses():
        addresses = [int(frame.findtext("ip"), 16) for frame in error.find("stack")
                     if "vgpreload" not in frame.findtext("obj", "")]
        sites[site_key(dict.fromkeys(addresses))] += int(error.findtext("xwhat/leakedblocks"))
    return sites


def lost_sites_by_check(*argv, **options):
    sites = Counter()
    for loss in check(*argv, status=None, **options)["losses"]:
        sites[site_key(dict.fromkeys(int(frame["address"], 16) for frame in loss["stack"]))] += (
            loss["objects"])
    return sites
