"""Every hazard under the second library, at each rate, and with all that it asserts of profiles."""
import pytest
from support import OWN_LIBRARY, PYTHON, ROOT, environment, run

FILES = sorted((ROOT / "tests/e2e/library").glob("test_host_*.py"))
# They ask for the linked jemalloc's counters or functions, or for the first library by its name.
NEEDING_JEMALLOC = ["calls_exit_elsewhere", "exports_names_that", "odd_requests",
                    "arena_was_discarded", "set_uid_program", "loading_the_profiler_late"]


@pytest.mark.long
@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_the_hazards_of(file):
    run(PYTHON, "-m", "pytest", "-q", "-p", "no:cacheprovider", file, "-k",
        f"not ({' or '.join(NEEDING_JEMALLOC)})", env=environment(TESTED_LIBRARY=OWN_LIBRARY),
        timeout=None)
