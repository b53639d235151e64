import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support", "hazards")

# A shell's background job starts with these ignored, which every program under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)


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
