"""Runs the cmocka programs of tests/unit, so that one command counts every test."""
import pytest

from support import BUILD, ROOT, exclusively, run

PROGRAMS = sorted(source.stem for source in (ROOT / "tests/unit").glob("test_*.c"))


@pytest.mark.parametrize("name", PROGRAMS)
def test_unit(name):
    with exclusively(BUILD / "unit/lock"):
        run("ninja", "-C", BUILD / "unit", f"tests/unit/{name}", timeout=600)
    run(BUILD / "unit/tests/unit" / name)
