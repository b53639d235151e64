"""What the trials of other people's software in tests/suites share.

To add one, add a file there. ./dev hosts runs them all, and ./dev test those not marked `long`.
"""
import pytest

from hazards import OTHER_SETTINGS

long = pytest.mark.long

# As `heaptally run` starts a program; with every allocation sampled; and with all else turned on.
SETTINGS = {
    "as_run": {"at_exit": 1},
    "rate_1": {"at_exit": 1, "rate": 1},
    "other_settings": OTHER_SETTINGS,
}
each_setting = pytest.mark.parametrize("settings", [
    pytest.param(settings, id=name, marks=[] if name == "as_run" else long)
    for name, settings in SETTINGS.items()])


def quick_and_long(quick, others):
    """Parameters from two strings of names."""
    return [*quick.split(), *(pytest.param(name, marks=long) for name in others.split())]


def writing_to(folder, settings):
    """The settings, with all of the profiler's files kept out of the program's own folder."""
    folder.mkdir()
    folder.chmod(0o777)
    return settings | {"out": f"{folder}/"} | ({"ledger": folder} if "ledger" in settings else {})
