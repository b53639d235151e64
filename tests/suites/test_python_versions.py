"""The tests of Python, on the versions of CPython that conda-forge has."""
from pathlib import Path

import conda
import pytest
from suites import long
from support import PYTHON, ROOT, environment, run

VERSIONS = ["python=3.10", "python=3.12", "python=3.13", "python=3.14", "python=3.15",
            "python=3.13 python-freethreading", "python=3.14 python-freethreading"]
FILES = sorted(ROOT.glob("tests/e2e/*/test_python*.py"))

pytestmark = pytest.mark.skipif(not conda.can_install(), reason="there is no micromamba")


def run_tests(packages, selection):
    interpreter = conda.installed(*packages.split()) / "python3"
    run(PYTHON, "-m", "pytest", "-p", "no:cacheprovider", "--basetemp", Path("tests").absolute(),
        *FILES, "-k", selection, cwd=ROOT, env=environment(TESTED_PYTHON=interpreter), timeout=1200)


def test_a_version_that_describes_its_own_layout():
    run_tests("python=3.14", "python_reports or installed or live_bytes or (its_name and running)")


@long
@pytest.mark.parametrize("packages", VERSIONS)
def test_every_version(packages):
    run_tests(packages, "not anywhere")
