"""A row names the user's own code, whatever runs it, and reports keep quiet about the rest."""
import contextlib
import fcntl
import os
import pty
import shutil
import struct
import subprocess
import termios
from pathlib import Path

import pytest

from pprof_builder import Builder
from support import (BUILD, COMMAND, HOSTS, MIB, PYTHON, build_host, environment, exclusively,
                     flats, heaptally, heaptally_json, profiled, run, started)


@contextlib.contextmanager
def ready(*argv, env):
    with started(*argv, env=env) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def largest(rows):
    return max(rows, key=rows.get)


def test_under_node_it_is_the_javascript_function():
    Path("app.js").write_text("""const kept = [];
function rememberUpload() { kept.push(Buffer.alloc(1 << 20, 1)); }
for (let i = 0; i < 50; i++) rememberUpload();
console.log("ready");
process.stdin.resume();""")
    with ready("node", "--perf-basic-prof", "--interpreted-frames-native-stack", "app.js",
               env=profiled()) as node:
        top, first = heaptally("top", node.pid), heaptally_json("why", node.pid)["findings"][0]
        Path(f"/tmp/perf-{node.pid}.map").unlink()
    assert "rememberUpload" in top.stdout.partition("function\n")[2].split("<-")[0]
    assert "--perf-basic-prof" not in top.stderr
    assert (first["file"], first["line"]) == (str(Path("app.js").absolute()), 2)


def test_under_the_jvm_it_is_the_java_method():
    stack = ["Unsafe_AllocateMemory0", "long jdk.internal.misc.Unsafe.allocateMemory0(long)",
             "java.nio.ByteBuffer java.nio.ByteBuffer.allocateDirect(int)", "Interpreter",
             "void shop.Uploads.remember(int)", "Interpreter", "StubRoutines (1)"]
    path = Builder().sample(stack, 1).write("p.pb.gz")  # whose addresses lie in no mapping
    assert flats(path) == {"void shop.Uploads.remember(int)": 1}


def test_cython_functions_have_their_own_names():
    symbols = {"__pyx_pw_4shop_1load_rows": "load_rows", "__pyx_pf_4shop_4load_keys": "load_keys",
               "__pyx_pw_4shop_3get_x": "get_x", "__pyx_pf_4shop_5Index_grow": "Index.grow",
               "__pyx_pw_3pkg_4shop_5Index_3shrink": "Index.shrink", "__pyx_f_4shop_fill": "fill"}
    builder = Builder().mapping("/srv/shop.cpython-311-x86_64-linux-gnu.so", 0x400000)
    for symbol in symbols:
        builder.sample(["__Pyx_PyObject_Call", symbol], 1)
    assert set(flats(builder.write("p.pb.gz"))) == set(symbols.values())


def test_a_frozen_applications_standard_library_is_passed_over():
    script = """import sys
frozen = {}
exec(compile("def decode(): return bytearray(20 << 20)", "json/decoder.py", "exec"), frozen)
exec(compile("def load(): return decode()", "jsonish.py", "exec"), frozen)
kept = frozen["load"]()
print("ready", flush=True)
sys.stdin.read()"""
    with ready(PYTHON, "-c", script, env=profiled()) as python:
        assert largest(flats(python.pid)) == "load jsonish.py:1"


@pytest.fixture(scope="module")
def go_program():
    folder = BUILD / "hosts/go"
    folder.mkdir(parents=True, exist_ok=True)
    with exclusively(folder / "lock"):
        shutil.copy(HOSTS / "why/lookups.go", folder)
        run("go", "build", "lookups.go", cwd=folder, env=environment(GOCACHE=folder / "cache"))
    return folder / "lookups"


def test_a_stack_crosses_into_go_whose_heap_holds_nothing_for_sure(go_program):
    with ready(go_program, env=profiled(rate="16K")) as go:
        rows = {row["name"]: row for row in heaptally_json("holders", go.pid)["rows"]}
        assert "[cut]" not in heaptally("top", "--traces", "-n", 2, go.pid).stdout
    assert rows["main.leakyLookup"]["lost"] > 15 * MIB
    assert rows["main.rememberKey"]["mostly"] == "doubtful"


def test_a_go_program_is_answered_at_its_exit(go_program):
    assert "main.leakyLookup" in heaptally("why", "--", go_program, input="").stderr


def test_glibs_pools_are_turned_off_or_else_get_no_verdict():
    program = build_host("why/glib_lists.c", "-l:libglib-2.0.so.0")
    with ready(COMMAND, "run", "--no-at-exit", "--rate", "16K", "--", program,
               env=environment()) as host:
        first = heaptally_json("why", host.pid)["findings"][0]
    assert (first["kind"], first["name"]) == ("lost", "track")
    with ready(program, env=profiled(rate="16K")) as host:
        rows = heaptally_json("leaks", "--own", host.pid)["rows"]
    largest_row = max(rows, key=lambda row: row["live_bytes"])
    assert (largest_row["name"], largest_row["verdict"]) == ("[GLib's pools]", "unclear") or (
        largest_row["name"] == "track")  # from GLib 2.76 on
    assert "scratch" not in {row["name"] for row in rows if row["verdict"] == "leak"}


@pytest.mark.parametrize("module, help", [
    ("libruby-3.1.so.3.1", "ObjectSpace"), ("perl", "Devel"), ("php8.2", "USE_ZEND_ALLOC=0"),
    ("lua5.4", "collectgarbage")])
def test_an_interpreter_whose_frames_are_not_read_says_so(module, help):
    path = Builder().mapping(f"/usr/bin/{module}", 0x400000).sample([0x400100], 1).write("p.pb.gz")
    for command in "top", "leaks", "why":
        done = heaptally(command, path)
        assert "own frames are not shown" in done.stdout and help in done.stdout
        assert "symbolize" not in done.stderr


def test_memory_that_hangs_from_another_loss_says_so():
    with ready(build_host("why/troubles.c", "-g"), "cursors", env=profiled(rate="16K")) as host:
        rows = {row["name"]: row["summary"] for row in heaptally_json("holders", host.pid)["rows"]}
        answer = heaptally_json("why", host.pid)
    first = answer["findings"][0]
    assert not answer["notes"]
    assert rows["copy_text"].startswith("lost through 768 B objects, with open_cursor")
    assert "through" not in rows["open_cursor"]
    assert (first["kind"], first["name"]) == ("lost", "open_cursor") and first["bytes"] > 20 * MIB
    assert "copy_text" in first["holding"] and "no free of its own" in first["advice"]


def test_chains_leave_out_start_up_frames():
    stack = ["load", "_find_and_load <frozen importlib._bootstrap>:1", "serve", "start_thread"]
    [row, *_] = heaptally_json("top", Builder().sample(stack, 1).write("p.pb.gz"))["rows"]
    assert row["callers"] == ["serve"]


def test_rows_of_a_sample_or_two_get_one_line():
    builder = Builder(period=MIB).sample(["table"], [0, 0, 1000, 100 * MIB])
    for number in range(99):
        builder.sample([f"small{number}"], [0, 0, 1000, MIB])
    text = heaptally("leaks", builder.write("p.pb.gz")).stdout
    assert "0 leaks, 1 unclear" in text and "(99 small rows" in text and "small1" not in text
    assert "small1" in heaptally("leaks", "-n", 0, "p.pb.gz").stdout


@pytest.mark.parametrize("command", ["top", "leaks", "why"])
def test_rows_stay_within_the_terminal(command):
    path = Builder().sample(["long" * 60, "caller" * 20], 100 * MIB).write("p.pb.gz")
    terminal, device = pty.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    subprocess.run([COMMAND, command, path], stdout=device, env=environment(NO_COLOR=1), check=True)
    text = os.read(terminal, 1 << 16).decode()
    os.close(device)
    os.close(terminal)
    assert "longlong" in text and max(map(len, text.splitlines())) <= 80


def test_a_file_whose_default_type_is_empty_names_the_others():
    path = Builder().sample(["a"], [1, 100, 0, 0]).write("p.pb.gz")
    assert "alloc_objects, alloc_space" in heaptally("top", path).stdout
