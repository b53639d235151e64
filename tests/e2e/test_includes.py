"""Includes go one way, as docs/architecture.md describes."""
import re
from pathlib import PurePath

from support import ROOT


def layers(folders, beneath):
    """Each folder may include those before it, and those `beneath` them all."""
    return {folder: [*beneath, *folders[:at]] for at, folder in enumerate(folders)}


# What the library and the command share.
DUMP = [
    "dump/base",
    "dump/profile",
    "dump/symbols",
    "dump/ledger",
    "dump/memory",
]
# This code runs inside malloc, so of dump/ it sees only dump/base, which never allocates or locks.
SAMPLER = [
    "sampler/os",
    "sampler/ledger",
    "sampler/python",
    "sampler/unwind",
    "sampler",
    "sampler/heap",
    "sampler/mappings",
]
LIBRARY = [
    "dump/runtime",
    "dump/self",
    "alloc/jemalloc",
    "alloc/base",
    "alloc/hooks",
    "alloc",
    "alloc/api",
]
COMMAND = [
    "tools/base",
    "tools/output",
    "tools/analysis/names",
    "tools/analysis/stats",
    "tools/analysis/filter",
    "tools/analysis/merge",
    "tools/analysis/leaks",
    "tools/symbols",
    "tools/process",
    "tools/input",
    "tools/cli",
    "tools/convert",
    "tools/reports",
    "tools/page",
    "tools/agent",
    "tools/record",
    "tools/serve",
    "tools/push",
    "tools/launch",
    "tools/holders",
    "tools/check",
    "tools/commands",
    "tools/manual",
    "tools",
]
# A folder may also include itself, the generated config.h and the public header.
ALLOWED = (layers(["include"], []) | layers(DUMP, []) | layers(SAMPLER, ["dump/base"])
           | layers(LIBRARY, DUMP + SAMPLER) | layers(COMMAND, DUMP))

SOURCES = [path.relative_to(ROOT) for top in ("include", "dump", "sampler", "alloc", "tools")
           for pattern in ("*.[chS]", "*.inc") for path in (ROOT / top).rglob(pattern)]


def test_every_folder_has_its_place():
    assert {str(source.parent) for source in SOURCES} == set(ALLOWED)


def test_includes_go_one_way():
    assert not [
        f"{source} includes {header}" for source in SOURCES
        for header in re.findall(r'^# *include "(.*)"', (ROOT / source).read_text(), re.MULTILINE)
        if header not in ("config.h", "heaptally.h")
        and str(PurePath(header).parent) not in (str(source.parent), *ALLOWED[str(source.parent)])]
