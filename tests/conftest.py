import fnmatch
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support", "hazards", "allocators", "attaching")

from support import TIME_LIMIT  # noqa: E402 (after its asserts have been registered)

# A shell's background job, or nohup, starts with these ignored, and every program under test would
# inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_collection_modifyitems(items):
    """A whole test may take a few of support.py's waits, and a long one many."""
    for item in items:
        if not item.get_closest_marker("timeout"):
            waits = 30 if item.get_closest_marker("long") else 5
            item.add_marker(pytest.mark.timeout(waits * TIME_LIMIT))


def is_allowed_skip(test, reason):
    lines = Path(__file__).with_name("allowed_skips.txt").read_text().splitlines()
    entries = [line.split(None, 1) for line in lines if line and line[0] != "#"]
    return any(fnmatch.fnmatch(test, pattern) and reason.removeprefix("Skipped: ") == listed
               for pattern, listed in entries)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if os.environ.get("CI") and report.skipped and not is_allowed_skip(item.nodeid,
                                                                       report.longrepr[2]):
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[2]}, and tests/allowed_skips.txt does not allow that"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """Each test, and all that it starts, works in a folder of its own."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def public_folder():
    """A folder that a process can still reach after it has dropped root's privileges."""
    # Other people's tests leave children behind, which may write a dump while it is being removed.
    with tempfile.TemporaryDirectory(prefix="heaptally-", ignore_cleanup_errors=True) as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


@pytest.fixture
def public_library(public_folder, pytestconfig):
    return shutil.copy(pytestconfig.rootpath / "build/libheaptally.so", public_folder)


def pytest_unconfigure(config):
    """Ends the output with one line that people and scripts can both read."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return
    passed, failed, errors, skipped = (
        len(reporter.stats.get(outcome, [])) for outcome in ("passed", "failed", "error", "skipped")
    )
    print(f"{passed} passed, {failed + errors} failed" + (f", {skipped} skipped" * bool(skipped)))
