"""`heaptally check` names the same lost sites as valgrind, in other people's code."""
import shlex
from pathlib import Path

import pytest

from scans import lost_sites_by_check, lost_sites_by_valgrind
from suites import quick_and_long
from support import build_host, environment

# Those of Debian 12's common programs that lose something on a short run.
LEAKING = {
    "sort": "sort input",
    "tar": "tar cf archive input",
    "date": "date -d tomorrow",
    "expr": "expr 6 + 7",
    "as": "as -o empty.o /dev/null",
}
CLEAN = {
    "sed": "sed s/a/b/ input",
    "grep": "grep -E a+b input",
    "diff": "diff input /dev/null",
    "nm": "nm -D /bin/sh",
    "sqlite3": "sqlite3 :memory: 'select 6 * 7'",
}


def both_findings(*argv):
    """Each is the count of lost objects for each stack."""
    Path("input").write_text("b\naab\n")
    options = {"input": "", "env": environment(LC_ALL="C")}
    return lost_sites_by_check(*argv, **options), lost_sites_by_valgrind(*argv, **options)


def test_a_forgotten_free_in_each_of_four_libraries():
    ours, theirs = both_findings(
        build_host("holders/libraries.c", "-lssl", "-lxml2", "-lsqlite3", "-lcurl"))
    assert set(ours) == set(theirs) and len(theirs) > 10
    # Under either tool a stale word can hide an object or two of a site.
    assert ours.total() >= 0.9 * theirs.total()


@pytest.mark.parametrize("name", quick_and_long(" ".join(LEAKING), " ".join(CLEAN)))
def test_a_program_of_debian(name):
    ours, theirs = both_findings(*shlex.split((LEAKING | CLEAN)[name]))
    assert ours == theirs
    assert theirs or name in CLEAN, "this version loses nothing, so choose another program"
