import pytest

from browser import Page, chosen_browser
from shop import shop_dumps


@pytest.fixture(scope="session")
def exact(tmp_path_factory):
    return shop_dumps(tmp_path_factory.mktemp("exact"), rate=1)


@pytest.fixture(scope="session")
def sampled(tmp_path_factory):
    return shop_dumps(tmp_path_factory.mktemp("sampled"), rate="16K", seed=1)


@pytest.fixture(scope="session")
def driver():
    with chosen_browser() as browser:
        yield browser


@pytest.fixture
def page(driver):
    page = Page(driver)
    yield page
    complaints = page.complaints()
    driver.get("about:blank")
    assert complaints == []


@pytest.fixture
def shop(page, exact):
    """The page of all eight dumps, with the C library's frames hidden, so main is at depth 1."""
    page.report(*exact, view="hide=libc|_start&focus=^main$")
    return page
