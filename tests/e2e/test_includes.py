"""Includes go one way, as docs/internals/architecture.md describes."""
import re
from pathlib import PurePath

from support import BUILD, ROOT, run


def layers(folders, beneath):
    """Each folder may include those before it, and those `beneath` them all."""
    return {folder: [*beneath, *folders[:at]] for at, folder in enumerate(folders)}


# What the library and the command share.
DUMP = [
    "dump/base",
    "cpython",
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
    "alloc/own",
    "alloc/check",
]
# Each folder of tools/ may include these others, besides tools/base and what is in DUMP.
NAMES, STATS, ANSWERS = "analysis/names", "analysis/stats", "analysis/answers"
COMMAND = {
    "base": "",
    NAMES: "",
    STATS: NAMES,
    "analysis/filter": f"{NAMES} {STATS}",
    "analysis/merge": STATS,
    "analysis/leaks": f"{NAMES} {STATS}",
    "formats": STATS,
    "proc/symbols": f"{NAMES} {STATS}",
    "proc": "proc/symbols",
    "source": f"{NAMES} {STATS} analysis/filter analysis/merge formats proc proc/symbols",
    ANSWERS: f"{NAMES} {STATS} analysis/filter analysis/leaks source",
    "cli": f"{NAMES} analysis/filter proc",
    "scan": f"{NAMES} proc proc/symbols source cli",
    "render": f"{NAMES} {STATS} {ANSWERS} cli",
    "render/convert": f"{NAMES} {STATS}",
    "render/page": f"{NAMES} {STATS} analysis/leaks {ANSWERS} render",
    "agent": f"{NAMES} analysis/merge proc",
    "record": f"{NAMES} proc proc/symbols agent cli",
    "agent/serve": f"{NAMES} {STATS} analysis/merge proc proc/symbols source scan agent record "
                   "render/page cli",
    "agent/push": f"{NAMES} {STATS} analysis/merge agent record render cli",
    "attach": "proc proc/symbols record",
    "launch": "proc/symbols agent/push agent/serve cli",
    "scan/check": f"{NAMES} {STATS} proc scan launch render",
    "inquiry": f"{NAMES} {STATS} {ANSWERS} proc source scan launch",
}
COMMAND["commands"] = " ".join(COMMAND.keys() - {"formats"})
COMMAND["manual"] = COMMAND["."] = "commands cli"
TOOLS = {str(PurePath("tools", folder)): [*DUMP, *(f"tools/{to}" for to in ["base", *used.split()])]
         for folder, used in COMMAND.items()}
# A folder may also include itself, the generated config.h and the public header.
ALLOWED = (layers(["include"], []) | layers(DUMP, []) | layers(SAMPLER, ["dump/base", "cpython"])
           | layers(LIBRARY, DUMP + SAMPLER) | layers(["cpython/heap"], DUMP[:3]) | TOOLS)
ALLOWED["tools/scan"].append("cpython/heap")

SOURCES = [path.relative_to(ROOT)
           for top in ("include", "cpython", "dump", "sampler", "alloc", "tools")
           for pattern in ("*.[chS]", "*.inc") for path in (ROOT / top).rglob(pattern)]


def test_every_folder_has_its_place():
    assert {str(source.parent) for source in SOURCES} == set(ALLOWED)


def test_includes_go_one_way():
    assert not [
        f"{source} includes {header}" for source in SOURCES
        for header in re.findall(r'^# *include "(.*)"', (ROOT / source).read_text(), re.MULTILINE)
        if header not in ("config.h", "heaptally.h")
        and str(PurePath(header).parent) not in (str(source.parent), *ALLOWED[str(source.parent)])]


def test_no_folder_of_the_command_includes_a_later_one():
    order = list(COMMAND)
    assert all(set(COMMAND[folder].split()) <= set(order[:at]) for at, folder in enumerate(order))


def test_the_commands_headers_can_be_included_together(tmp_path):
    """A command may combine any of the layers, so no two of them use one name."""
    source = tmp_path / "all.c"
    source.write_text("".join(f'#include "{path}"\n' for path in SOURCES
                              if path.match("*.h") and path.parts[0] == "tools"
                              and path.name != "list.h"))
    run("gcc", "-fsyntax-only", "-Werror", "-D_GNU_SOURCE", f"-I{ROOT}", f"-I{BUILD}", source)
