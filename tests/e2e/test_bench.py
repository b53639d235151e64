"""The benchmark's driver runs, and refuses a profiler that does not sample. No time is judged."""
from support import JEMALLOC, PYTHON, ROOT, environment, run


def bench(*arguments, status=0):
    return run(PYTHON, ROOT / "tests/bench/main.py", "loops", "--rows=pair", "--rounds=1",
               *arguments, status=status, env=environment(PYTHONPATH=ROOT / "tests/support")).stdout


def test_prints_the_picked_columns_with_their_proofs_and_targets():
    output = bench("--columns=heaptally,rate-0")
    assert "| Work | jemalloc | heaptally | rate-0 |" in output
    assert " (30) | 0 |" in output
    assert "| at most 1.060 |" in output


def test_a_library_that_does_not_sample_gets_no_figures():
    plain = run("gcc", f"-print-file-name={JEMALLOC}").stdout.strip()
    output = bench("--columns=idle", f"--also=idle={plain}", status=2)
    assert "**Not measured**: idle wrote no profile" in output
    assert "| Work |" not in output
