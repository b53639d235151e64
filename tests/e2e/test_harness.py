"""The suite's own rules hold: no test can hide by being skipped, or by never ending."""
import shutil
from pathlib import Path

import pytest
from support import PYTHON, ROOT, environment, run


def outcome(source, allowed="", **variables):
    shutil.copy(ROOT / "tests/conftest.py", ".")
    Path("allowed_skips.txt").write_text(allowed)
    Path("test_it.py").write_text(f"import pytest, time\n{source}\n")
    env = environment(PYTHONPATH=ROOT / "tests/support", **variables)
    done = run(PYTHON, "-m", "pytest", "-q", "test_it.py", status=None, env=env)
    return done.returncode, done.stdout.splitlines()[-1]


@pytest.mark.parametrize("source", [
    "def test_a(): pytest.skip('no moon')",
    "@pytest.mark.skipif(True, reason='no moon')\ndef test_a(): pass"], ids=["call", "mark"])
def test_a_skip_fails_in_ci_unless_it_is_listed_with_its_reason(source):
    assert outcome(source, CI="") == (0, "0 passed, 0 failed, 1 skipped")
    assert outcome(source, "*test_a  no moon", CI="true") == (0, "0 passed, 0 failed, 1 skipped")
    assert outcome(source, "*test_a  no sun", CI="true") == (1, "0 passed, 1 failed")


def test_a_test_that_never_ends_fails():
    source = "def test_a(): time.sleep(3600)"
    assert outcome(source, TEST_TIME_LIMIT=1) == (1, "0 passed, 1 failed")
