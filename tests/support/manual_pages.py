"""Takes code from the manual, so that tests run it as it is printed."""
import re

from support import ROOT


def code_block(page, heading, language, number=0):
    """A block in that language under a heading of docs/`page`: the first, or a later one."""
    section = (ROOT / "docs" / page).read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"^```{language}\n(.*?)^```", section, re.MULTILINE | re.DOTALL)[number]
