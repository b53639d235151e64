"""Runs a program under valgrind, LeakSanitizer and `heaptally check`, and compares what they find.

A site is told by `key(frames)`, where a frame is its address and its function's name.
"""
import re
import xml.etree.ElementTree as ElementTree
from collections import Counter, defaultdict
from pathlib import Path

from scans import VALGRIND, check
from support import environment, run


def by_addresses(frames):
    """The offsets of the innermost calls within their pages, which need no symbols. It looks only
    so far, since each tool cuts a deep recursion at another place."""
    return tuple(address % 4096 for address in dict.fromkeys(at for at, _ in frames[:24]))[:4]


def by_site_function(frames):
    return next((name for _, name in frames if re.fullmatch(r"site_\d+", name or "")), None)


def by_valgrind(argv, key, **variables):
    """The objects that are lost directly, all that are lost, and all that are left at the end."""
    run(*VALGRIND, "--num-callers=40", "--show-leak-kinds=all", *argv, status=None, input="",
        env=environment(**variables))
    kinds = defaultdict(Counter)
    for error in ElementTree.parse("valgrind.xml").iter("error"):
        site = key([(int(frame.findtext("ip"), 16), frame.findtext("fn"))
                    for frame in error.find("stack")
                    if "vgpreload" not in frame.findtext("obj", "")])
        kinds[error.findtext("kind")][site] += int(error.findtext("xwhat/leakedblocks", 0))
    direct = kinds["Leak_DefinitelyLost"]
    return direct, direct + kinds["Leak_IndirectlyLost"], sum(kinds.values(), Counter())


def by_leak_sanitizer(argv, key, **variables):
    """All that is lost, since it calls every member of a cycle indirect."""
    options = 'fast_unwind_on_malloc=0:malloc_context_size=40:stack_trace_format="@ %p %m %f"'
    report = run(*argv, status=None, input="",
                 env=environment("liblsan.so.0", LSAN_OPTIONS=options, **variables)).stderr
    assert "fatal error" not in report, report
    lost = Counter()
    for count, stack in re.findall(r"leak of \d+ byte\(s\) in (\d+) .*\n((?:@ .*\n)*)", report):
        lost[key([(int(address, 16), name)
                  for address, module, name in re.findall(r"@ (\S+) (\S+) (.*)", stack)
                  if "liblsan" not in module])] += int(count)
    return lost


def by_check(argv, key, **variables):
    options = {"status": None, "env": environment(**variables), "input": ""}
    lost = Counter()
    for loss in check(*argv, flags=["--no-children"], **options)["losses"]:
        lost[key([(int(frame["address"], 16), frame["function"])
                  for frame in loss["stack"]])] += loss["objects"]
    Path("check.json").unlink()
    return lost


class Tally:
    """Counts of objects, and the sites that `check` got wrong."""

    def __init__(self):
        self.runs = self.agreed = self.found = self.only_ours = self.invented = 0
        self.missed_sites, self.invented_sites = [], []

    def add(self, argv, key, is_known_lost=lambda site: False, **variables):
        """A stale word can hide a loss from both of the others, so what is known outranks them.
        Returns the sites that have objects left at the end."""
        direct, lost_for_valgrind, left = by_valgrind(argv, key, **variables)
        lost_for_sanitizer = by_leak_sanitizer(argv, key, **variables)
        ours = by_check(argv, key, **variables)
        agreed = direct & lost_for_sanitizer
        only_ours = ours - (lost_for_valgrind | lost_for_sanitizer)
        invented = Counter({site: only_ours[site] for site in only_ours if not is_known_lost(site)})
        self.only_ours += only_ours.total()
        self.runs += 1
        self.agreed += agreed.total()
        self.found += (agreed & ours).total()
        self.invented += invented.total()
        self.missed_sites += [(str(argv[0]), *site) for site in (agreed - ours).items()]
        self.invented_sites += [(str(argv[0]), *site) for site in invented.items()]
        return set(left)
