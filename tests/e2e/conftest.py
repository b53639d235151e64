import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """Each test, and all that it starts, works in a folder of its own."""
    monkeypatch.chdir(tmp_path)


def pytest_unconfigure(config):
    """Ends the output with one line that people and scripts can both read."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return
    passed, failed, errors, skipped = (
        len(reporter.stats.get(outcome, [])) for outcome in ("passed", "failed", "error", "skipped")
    )
    print(f"{passed} passed, {failed + errors} failed" + (f", {skipped} skipped" * bool(skipped)))
