"""Includes go one way, as docs/architecture.md describes."""
import re
from pathlib import PurePath

from support import ROOT

# A folder may include itself, the generated config.h and the public header, and these.
LIBRARY = {
    "include": [],
    "dump": [],
    "sampler": ["dump"],
    "dump/triggers": ["dump", "sampler"],
    "alloc": ["dump", "sampler", "dump/triggers"],
}
# Each folder of the command may include dump/ and those before it. main.c comes last.
COMMAND = [f"tools/{name}" for name in (
    "base", "output", "analysis", "symbols", "process", "input", "cli", "convert", "reports",
    "page", "agent", "serve", "push", "launch", "commands", "manual")] + ["tools"]
ALLOWED = LIBRARY | {folder: ["dump", *COMMAND[:at]] for at, folder in enumerate(COMMAND)}

SOURCES = [path.relative_to(ROOT) for top in ("include", "dump", "sampler", "alloc", "tools")
           for path in (ROOT / top).rglob("*.[chS]")]


def test_every_folder_has_its_place():
    assert {str(source.parent) for source in SOURCES} == set(ALLOWED)


def test_includes_go_one_way():
    assert not [
        f"{source} includes {header}" for source in SOURCES
        for header in re.findall(r'^# *include "(.*)"', (ROOT / source).read_text(), re.MULTILINE)
        if header not in ("config.h", "heaptally.h")
        and str(PurePath(header).parent) not in (str(source.parent), *ALLOWED[str(source.parent)])]
