"""stress-ng's stressors pass, with their own checks on. These touch only their own processes."""
import os
import re

import pytest
from suites import each_setting, quick_and_long, writing_to
from support import dumps_in, environment, profiled, run

OPERATIONS = 200
OPTIONS = {
    "malloc": ["--malloc-pthreads=4", "--malloc-max=1000", "--malloc-touch", "--malloc-ops=10000"],
    "clone": ["--clone-max=16", "--clone-ops=40"],
    "pthread": ["--pthread-max=32"],
    "exec": ["--exec-max=4", "--exec-ops=50"],
    "tsearch": ["--tsearch-ops=2"],
}


def stress(stressor, env, folder):
    """Returns the exit status, whether any operation was done, and the complaints."""
    # As root, some stressors would change the machine's settings, and others refuse to run.
    unprivileged = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    done = run("stress-ng", f"--{stressor}=2", f"--{stressor}-ops={OPERATIONS}",
               *OPTIONS.get(stressor, []), "--verify", "--metrics-brief", "--timeout=60",
               env=env, cwd=folder, status=None, **unprivileged)
    output = done.stdout + done.stderr
    operations = re.search(rf"\] {stressor} +(\d+) +\d+\.\d+", output)
    complaints = re.findall(r"^heaptally: .*|(?:fail|error|warn): .*", output, re.MULTILINE)
    return done.returncode, bool(operations and int(operations[1])), complaints


@each_setting
@pytest.mark.parametrize("stressor", quick_and_long(
    "malloc fork clone pthread signal sigsegv",
    "vfork exec spawn wait tsearch dynlib context longjmp mutex sigabrt sigchld sigfd sigfpe "
    "signest sigpending sigpipe sigq sigrt sigsuspend sigtrap"))
def test_stress_ng(stressor, settings, public_folder, public_library):
    assert stress(stressor, environment(), public_folder) == (0, True, [])
    dumps = public_folder / "dumps"
    env = profiled(**writing_to(dumps, settings)) | {"LD_PRELOAD": public_library}
    assert stress(stressor, env, public_folder) == (0, True, [])
    assert dumps_in(dumps)
