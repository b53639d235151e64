"""The tests of Python frames, on the versions of CPython that conda-forge has."""
from pathlib import Path

import conda
import pytest
from suites import long
from support import PYTHON, ROOT, environment, run

VERSIONS = ["python=3.10", "python=3.12", "python=3.13", "python=3.14", "python=3.15",
            "python=3.13 python-freethreading", "python=3.14 python-freethreading"]

pytestmark = [long, pytest.mark.skipif(not conda.can_install(), reason="there is no micromamba")]


@pytest.mark.parametrize("packages", VERSIONS)
def test_python_frames(packages):
    interpreter = conda.installed(*packages.split()) / "python3"
    run(PYTHON, "-m", "pytest", "-p", "no:cacheprovider", "--basetemp", Path("tests").absolute(),
        "tests/e2e/library/test_python.py", "-k", "not anywhere", cwd=ROOT,
        env=environment(TESTED_PYTHON=interpreter), timeout=1200)
