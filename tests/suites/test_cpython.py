"""CPython's own tests of signals, threads, processes and memory end as they do with no preload."""
import functools
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from suites import each_setting, quick_and_long, writing_to
from support import PYTHON, dumps_in, environment, profiled, run

MODULE_TIME_LIMIT = 1200


def outcomes(module, env):
    """How each test of a module ended, and what the run printed."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        done = run(PYTHON, "-m", "test", "--verbose3", "--junit-xml", report, module, env=env,
                   cwd=folder, input="", status=None, timeout=MODULE_TIME_LIMIT)
        assert report.exists(), done.stdout + done.stderr
        cases = ElementTree.parse(report).iter("testcase")
        ends = {case.get("name"): {part.tag for part in case} & {"error", "failure", "skipped"}
                for case in cases}
    return ends | {"exit status": done.returncode}, done.stdout + done.stderr


@functools.cache
def plain_outcomes(module):
    return outcomes(module, environment())[0]


@each_setting
@pytest.mark.parametrize("module", quick_and_long(
    "test_threadsignals test_thread test_mmap test_ctypes",
    "test_signal test_threading test_threading_local test_fork1 test_wait4 test_subprocess "
    "test_os test_posix test_resource test_faulthandler test_eintr"))
def test_cpython(module, settings, public_folder, public_library):
    dumps = public_folder / "dumps"  # some tests start children as another user
    env = profiled(**writing_to(dumps, settings)) | {"LD_PRELOAD": public_library}
    found, output = outcomes(module, env)
    expected = plain_outcomes(module)
    assert set() in expected.values(), "no test passes even with no preload"
    changed = [name for name in expected | found if found.get(name) != expected.get(name)]
    assert not changed, output
    assert dumps_in(dumps)
