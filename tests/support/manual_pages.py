"""Takes code from the manual, so that tests run it as it is printed."""
import re

from support import ROOT


def code_block(page, heading, language):
    """The first block in that language under a heading of docs/`page`."""
    section = (ROOT / "docs" / page).read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    return re.search(rf"^```{language}\n(.*?)^```", section, re.MULTILINE | re.DOTALL)[1]
