"""Python frames, against what Python says of itself."""
import json
import re
import signal
from collections import Counter
from pathlib import Path

import pytest

import support
from pprof_file import Profile
from pythons import PYTHON, SCRIPTS, configured, python, skip_if_free_threaded
from support import (ROOT, build_host, environment, flats, heaptally, heaptally_json, profiled, run,
                     started)

DEPTH = 128


def by_size(profile):
    return {each.labels["bytes"]: each for each in profile.samples if "bytes" in each.labels}


def python_frames(sample):
    return [list(place) for place in sample.places if place[1]]


def assert_stacks_agree(profile, printed):
    samples, expected = by_size(profile), json.loads(printed)
    assert expected
    for size, stack in expected.items():
        assert python_frames(samples[int(size)]) == stack
        assert "[cut]" not in samples[int(size)].stack


@pytest.mark.parametrize("scene", ["calls", "callback", "generators", "tasks", "threads",
                                   "passing_code", "odd_text", "forked"])
def test_stacks_are_those_that_python_reports(scene):
    # At this rate a block of 70,000 bytes is missed once in 8 billion, and start-up is quick.
    printed = python(SCRIPTS / "known_stacks.py", scene, rate="3K").stdout
    assert_stacks_agree(Profile("heap.pb.gz"), printed)


def test_native_frames_stand_between_the_python_ones():
    [size] = json.loads(python(SCRIPTS / "known_stacks.py", "callback", rate="3K").stdout)
    known = {"ffi_call", "mark", "qsort_r", "callback", "<module>", "__libc_start_main"}
    stack = by_size(Profile("heap.pb.gz"))[int(size)].stack
    assert [name for name in stack if name in known] == [
        "ffi_call", "mark", "qsort_r", "ffi_call", "callback", "<module>", "__libc_start_main"]
    assert "_PyEval_EvalFrameDefault" not in stack


def test_a_deep_stack_keeps_its_innermost_frames():
    [(size, stack)] = json.loads(
        python(SCRIPTS / "known_stacks.py", "recursion", rate="3K").stdout).items()
    sample = by_size(Profile("heap.pb.gz"))[int(size)]
    found = python_frames(sample)
    assert len(found) > DEPTH / 8 and found == stack[:len(found)]
    assert len(sample.stack) == DEPTH + 1 and sample.stack[-1] == "[cut]"


def test_the_names_outlive_a_kill():
    Path("ledgers").mkdir()
    env = profiled(rate="3K", ledger="ledgers")
    with started(PYTHON, SCRIPTS / "known_stacks.py", "calls", env=env) as process:
        printed = process.stdout.readline()
        process.send_signal(signal.SIGKILL)
        process.wait()
    [ledger] = Path("ledgers").iterdir()
    heaptally("convert", ledger, "--to", "pprof", "-o", "killed.pb.gz")
    assert_stacks_agree(Profile("killed.pb.gz"), printed)


def test_shutdown_with_threads_that_go_on():
    python(SCRIPTS / "shutdown.py", rate=1, at_exit=1, out="heap.pb.gz")
    assert python_frames(by_size(Profile("heap.pb.gz"))[70_001])[0][0].endswith("__del__")


@pytest.mark.parametrize("allocator", ["default", "malloc"])
def test_tracemalloc_agrees_by_function(allocator):
    skip_if_free_threaded()
    theirs = json.loads(run(PYTHON, SCRIPTS / "traced.py", "trace").stdout)
    python(SCRIPTS / "traced.py", allocator=allocator, rate=1)
    ours = Counter()
    for name, size in flats("heap.pb.gz", "-n", 0).items():
        if found := re.fullmatch(r"\S+ traced.py:(\d+)", name):
            ours[found[1]] += size
    for line in "9", "13", "17":
        assert theirs[line] > 1e6
        # Objects from Python's free lists were allocated earlier, by other code.
        assert ours[line] == pytest.approx(theirs[line], rel=0.02)


def test_rows_are_named_for_the_programs_own_function():
    skip_if_free_threaded()
    Path("lib/site-packages").mkdir(parents=True)
    Path("lib/site-packages/store.py").write_text("def fill():\n    return bytes(2_000_000)\n")
    Path("app.py").write_text("""import ctypes, json, sys
sys.path.append(sys.path[0] + "/lib/site-packages")
import store
def parse():
    return json.loads('"%s"' % ("x" * 3_000_000))
kept = parse(), store.fill()
ctypes.CDLL(None).heaptally_dump(b"heap.pb.gz")
""")
    python("app.py", rate="16K")
    assert list(flats("heap.pb.gz"))[:2] == ["parse app.py:5", "fill store.py:2"]
    assert list(flats("heap.pb.gz", "--own"))[:2] == ["parse app.py:5", "<module> app.py:6"]
    assert list(flats("heap.pb.gz", "--fold", "parse"))[0] == "<module> app.py:6"
    assert list(flats("heap.pb.gz", "--focus", "fill store.py:2")) == ["fill store.py:2"]
    assert list(flats("heap.pb.gz", "--lines"))[0] == f"parse {Path.cwd()}/app.py:5"
    done = heaptally("top", "heap.pb.gz", "-n", 1)
    assert done.stdout.count("parse app.py:5 <- <module> app.py:6\n") == 1
    assert "no name" not in done.stderr


@pytest.mark.skipif(PYTHON != support.PYTHON, reason="numpy is installed for Debian's Python")
def test_numpys_c_frames_are_under_the_function_that_called_it():
    Path("app.py").write_text("""import ctypes, numpy
def embed():
    return numpy.ones(10_000_000)
kept = embed()
ctypes.CDLL(None).heaptally_dump(b"heap.pb.gz")
""")
    python("app.py")
    assert list(flats("heap.pb.gz"))[0] == "embed app.py:3"
    stack = heaptally_json("top", "heap.pb.gz", "--traces")["traces"][0]["stack"]
    assert "_multiarray_umath" in stack[0] and stack[-2:] == ["embed app.py:3", "<module> app.py:4"]


def test_an_interpreter_that_is_loaded_late_and_unloaded():
    library = f"{configured('LIBDIR')}/libpython{configured('LDVERSION')}.so.1.0"
    if PYTHON != support.PYTHON and not Path(library).exists():
        pytest.skip("this interpreter comes with no shared library")
    run(build_host("python/embed_late.c"), library,
        env=profiled(rate="3K", at_exit=1, out="heap.pb.gz"))
    profile = Profile("heap.pb.gz")
    assert profile.total(leaf="main") == 160_000
    skip_if_free_threaded()
    assert profile.total("alloc_space", under="fill") >= 2 * 70_000
    filled = next(sample.stack for sample in profile.samples if "fill" in sample.stack)
    assert [name for name in filled if name in ("fill", "<module>", "run_script", "main")] == [
        "fill", "<module>", "run_script", "main"]


def test_a_setting_turns_python_frames_off():
    python(SCRIPTS / "known_stacks.py", "calls", rate="3K", python=0)
    profile = Profile("heap.pb.gz")
    assert profile.samples and not any(map(python_frames, profile.samples))
    assert not profile.warnings


def pretending(minor_version):
    program = build_host("python/pretend_python.c", "-rdynamic", f"-DMINOR={minor_version}")
    run(program, env=profiled(rate=1, at_exit=1, out="heap.pb.gz"))
    return Profile("heap.pb.gz")


@pytest.mark.parametrize("minor_version", [11, 12])
def test_frames_that_point_anywhere_do_no_harm(minor_version):
    profile = pretending(minor_version)
    assert profile.total("inuse_objects", bytes=101) == 4000
    assert any(map(python_frames, profile.samples))  # so the walk got as far as their names


@pytest.mark.parametrize("way", ["munmap", "replace", "mremap"])
@pytest.mark.parametrize("place", ["program", "deep-bound plugin"])
def test_a_page_that_has_gone_since_the_last_walk_is_not_read(way, place):
    if place == "program":
        argv = [build_host("python/call_pretender.c", "-rdynamic",
                           build_host("python/unmap_frames.c", "-c")), way]
    else:
        argv = [build_host("python/call_pretender.c"), way,
                build_host("python/unmap_frames.c", "-shared", "-fPIC")]
    run(*argv, env=profiled(rate=1, at_exit=1, out="heap.pb.gz"))
    assert Profile("heap.pb.gz").total("inuse_objects", bytes=101) == 20


def test_the_kernel_is_not_asked_about_the_same_pages_in_every_walk():
    def futex_calls(walks):
        env = profiled(rate="256K")
        run("strace", "-o", "calls", "-e", "futex", "-E", f"LD_PRELOAD={env.pop('LD_PRELOAD')}",
            PYTHON, "-c", f"for _ in range({walks}): b'x' * 2_000_000", env=env)
        return Path("calls").read_text().count("futex(")
    assert futex_calls(1000) - futex_calls(100) < 900


def test_an_unknown_version_gives_native_frames_and_a_note():
    profile = pretending(99)
    assert profile.total("inuse_objects", leaf="main") == 4000
    assert "version of Python" in " ".join(profile.warnings)


@pytest.mark.parametrize("loop", ["asyncio", "own"])
def test_labels_follow_a_task_across_await(loop):
    script = SCRIPTS / "labelled_tasks.py"
    assert not run(PYTHON, "-B", script, loop, env=environment(PYTHONPATH=ROOT / "include")).stderr
    assert not python(script, loop, rate="3K", at_exit=1, out="heap.pb.gz").stderr
    found = Counter()
    for sample in Profile("heap.pb.gz").samples:
        if (size := sample.labels.get("bytes", 0)) > 70_000 and size % 1000 in (1, 3, 5, 7):
            key = size, sample.labels.get("tenant"), sample.labels.get("step")
            found[key] += sample.values["inuse_objects"]
    expected = {(90_001, None, None): 4}
    for tenant, size in ("a", 70_001), ("b", 80_001):
        expected |= {(size, tenant, None): 3, (size + 4, tenant, "1"): 3}
        if loop == "asyncio":
            expected |= {(size + 2, tenant, None): 3, (size + 6, None, None): 3}
    assert found == expected
