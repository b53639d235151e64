"""PHP and a JVM print what they do with no preload, and their memory from malloc is profiled."""
from pathlib import Path

import pytest
from hazards import SURE
from pprof_file import Profile
from suites import each_setting, writing_to
from support import dumps_in, environment, profiled, run

PROGRAMS = Path(__file__).parent / "programs"


@each_setting
@pytest.mark.parametrize("runtime, program", [("php", "extensions.php"), ("java", "Busy.java")])
def test_runtime(runtime, program, settings):
    dumps = Path("dumps").absolute()
    plain = run(runtime, PROGRAMS / program, env=environment())
    done = run(runtime, PROGRAMS / program, env=profiled(**writing_to(dumps, settings)))
    assert (done.stdout, done.stderr) == (plain.stdout, plain.stderr)
    # Each program keeps one block of this size to its end.
    profiles = [Profile(path) for path in dumps_in(dumps)]
    assert any(sample.values["inuse_space"] == SURE for profile in profiles
               if profile.facts["program"] == runtime for sample in profile.samples)
