"""The interpreter under test, which TESTED_PYTHON can name, and facts about it.

As a script, this prints that interpreter's entry for tests/fixtures/python_layouts.jsonl.
"""
import functools
import json
import os
import tempfile

import pytest

import support
from support import HOSTS, ROOT, profiled, run

PYTHON = os.environ.get("TESTED_PYTHON", support.PYTHON)
SCRIPTS = HOSTS / "python"
# _Py_DebugOffsets ends before this. What follows it is of one run only.
READ_RUNTIME = """import ctypes
words = (ctypes.c_uint64 * 160).in_dll(ctypes.pythonapi, "_PyRuntime")
print([word if at == 0 or word < 2**32 else 0 for at, word in enumerate(words)])"""


def python_environment(allocator="default", **settings):
    return profiled(**settings) | {"PYTHONPATH": f"{ROOT / 'include'}:{SCRIPTS}",
                                   "PYTHONMALLOC": allocator, "PYTHONDONTWRITEBYTECODE": "1"}


def python(*words, **settings):
    return run(PYTHON, *words, env=python_environment(**settings), input="")


@functools.cache
def configured(variable):
    script = f"import sysconfig; print(sysconfig.get_config_var('{variable}'), end='')"
    return run(PYTHON, "-c", script).stdout


def is_free_threaded():
    """Such a build keeps its objects in its own copy of mimalloc, and refuses PYTHONMALLOC."""
    return configured("Py_GIL_DISABLED") == "1"


def skip_if_free_threaded():
    if is_free_threaded():
        pytest.skip("this interpreter's objects do not come from malloc")


def numbers_in(printed):
    return {name: int(value) for name, value in map(str.split, printed.splitlines())}


def layout_facts():
    """The start of its _PyRuntime, and the offsets that its headers give."""
    headers = configured("INCLUDEPY")
    with tempfile.TemporaryDirectory() as folder:
        run("gcc", "-w", f"-I{headers}", f"-I{headers}/internal", f"-I{headers}/internal/mimalloc",
            SCRIPTS / "offsets.c", "-o", f"{folder}/offsets")
        offsets = numbers_in(run(f"{folder}/offsets").stdout)
    return {"version": configured("LDVERSION"), "offsets": offsets,
            "runtime": json.loads(run(PYTHON, "-c", READ_RUNTIME).stdout)}


if __name__ == "__main__":
    print(json.dumps(layout_facts(), separators=(",", ":")))
