"""Replays each fuzz target's seeds and past findings under the sanitizers."""
from pathlib import Path

import pytest

from support import BUILD, PYTHON, ROOT, environment, exclusively, run

FUZZ = ROOT / "tests/fuzz"


@pytest.mark.parametrize("target", sorted(source.stem for source in FUZZ.glob("*.c")))
def test_inputs_do_no_harm(target):
    with exclusively(BUILD / "unit/lock"):
        run("ninja", "-C", BUILD / "unit", f"tests/fuzz/{target}", timeout=600)
    generator = FUZZ / f"{target}_seeds.py"
    if generator.exists():
        run(PYTHON, generator, env=environment(PYTHONPATH=ROOT / "tests/support"))
    inputs = [path for path in (*Path().iterdir(), *FUZZ.glob(f"inputs/{target}/*"))
              if path.is_file()]
    assert inputs
    run(BUILD / "unit/tests/fuzz" / target, *inputs)
