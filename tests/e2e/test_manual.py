"""The manual's pages hang together."""
import re

import pytest

from support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "tests/bench/README.md",
         *sorted(ROOT.glob("docs/**/*.md"))]


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors_of(page):
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)}


def links_of(page):
    """The file and the anchor of each link within the project."""
    return [((page.parent / path).resolve() if path else page, anchor)
            for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", prose_of(page))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    assert not [(path, anchor) for path, anchor in links_of(page)
                if not path.exists() or anchor and anchor not in anchors_of(path)]


@pytest.mark.parametrize("index, folder", [("README.md", "docs"),
                                           ("docs/internals/README.md", "docs/internals")])
def test_an_index_lists_every_page(index, folder):
    pages = set((ROOT / folder).glob("*.md")) - {ROOT / index}
    assert pages <= {path for path, _ in links_of(ROOT / index)}
