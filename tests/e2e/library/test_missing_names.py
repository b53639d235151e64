"""Names for code that has no file: deleted libraries, and what a runtime generates."""
import contextlib
import os
import shutil
from pathlib import Path

import pytest

from pprof_file import Profile
from support import LIBRARY, build_host, dump_by_signal, heaptally, profiled, run, started

is_root = os.geteuid() == 0
needs_root = pytest.mark.skipif(not is_root, reason="it needs root")
# With its capabilities a process could still open its deleted files, through /proc/PID/map_files.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all"] if is_root else []


def leaf_of(path):
    [sample] = [each for each in Profile(path).samples if each.labels.get("bytes") == 70_001]
    return sample.stack[0]


def leaves(pid, folder="."):
    """The function that allocated the block, in the process's own dump and from outside."""
    own = dump_by_signal(pid, folder)
    heaptally("dump", pid, "-o", "outside.pb")
    return leaf_of(own), leaf_of("outside.pb")


def plugin(name, *flags):
    built = build_host("loader/lost_plugin.c", "-shared", "-fPIC", f"-DNAME={name}", *flags)
    return shutil.copy(built, Path(f"{name}.so").absolute())


@pytest.mark.parametrize("way, flag", [
    ("unlink", "-Wl,--build-id"), ("unlink", "-Wl,--build-id=none"),
    ("unlink", "-Wl,--hash-style=sysv"), ("memfd", "-Wl,--build-id"),
    ("memfd", "-Wl,--build-id=none"),
])
def test_a_library_whose_file_is_gone_keeps_its_names(way, flag):
    with started(*UNPRIVILEGED, build_host("loader/lose_plugin.c"), plugin("first", flag), way,
                 env=profiled(rate=1)) as process:
        process.stdout.readline()
        assert leaves(process.pid) == ("first", "first")


@pytest.mark.parametrize("flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_another_library_in_its_place_lends_it_no_name(flag):
    with started(*UNPRIVILEGED, build_host("loader/lose_plugin.c"), plugin("first", flag),
                 "replace", plugin("other", flag), env=profiled(rate=1)) as process:
        process.stdout.readline()
        assert leaves(process.pid) == (None, None)


@contextlib.contextmanager
def generating():
    """Yields the process, its map's path and the address of its code."""
    with started(build_host("generates_code.c"), env=profiled(rate=1)) as process:
        path = Path(f"/tmp/perf-{process.pid}.map")
        try:
            yield process, path, int(process.stdout.readline(), 16)
        finally:
            path.unlink(missing_ok=True)


@pytest.mark.parametrize("text, name", [
    ("{0:x} 20 JS:*handle app.js:3:10\n", "handle app.js:3:10"),
    ("\n0x{0:016X} 0x0000000000000020 void Shop.sell(int)\r\n", "void Shop.sell(int)"),
    ("nonsense\n{1:x} 20 next\n{0:x} 20 last line", "last line"),
    ("{0:x} 20 JS:~same a.js:1:1\n{0:x} 20 JS:*same a.js:1:1\n", "same a.js:1:1"),
    ("{0:x} 20 old\n{0:x} 10 new\n", "new (address reused)"),
    ("{1:x} 20 next\n0 ffffffffffffffff everything\n", None),
])
def test_generated_code_is_named_from_the_perf_map(text, name):
    with generating() as (process, path, address):
        path.write_text(text.format(address, address + 0x20))
        assert leaves(process.pid) == (name, name)


@pytest.mark.parametrize("fault", [
    "stale", "link", "pipe", pytest.param("owner", marks=needs_root)])
def test_a_map_that_may_not_be_the_processs_own_is_not_used(fault):
    with generating() as (process, path, address):
        written = Path("map").absolute() if fault in ("link", "pipe") else path
        written.write_text(f"{address:x} 20 planted\n")
        {"stale": lambda: os.utime(path, (1e9, 1e9)), "link": lambda: path.symlink_to(written),
         "pipe": lambda: os.mkfifo(path), "owner": lambda: os.chown(path, 65534, 65534)}[fault]()
        assert leaves(process.pid) == (None, None)
        assert "/tmp/perf-PID.map" in heaptally("top", "outside.pb").stderr


@needs_root
def test_the_map_is_found_in_a_container():
    # The new /tmp may hide the build, so the program and the library are copied in.
    shutil.copy(build_host("generates_code.c"), "program")
    shutil.copy(LIBRARY, ".")
    script = ("mount -t tmpfs none /tmp && cp program libheaptally.so /tmp && cd /tmp && "
              "LD_PRELOAD=/tmp/libheaptally.so HEAPTALLY_RATE=1 exec ./program")
    with started("unshare", "--pid", "--mount-proc", "--fork", "sh", "-c", script) as process:
        address = process.stdout.readline().strip()
        pid = int(run("pgrep", "-P", process.pid).stdout)
        its_tmp = Path(f"/proc/{pid}/root/tmp")
        (its_tmp / "perf-1.map").write_text(f"{address} 20 inside\n")
        assert leaves(pid, its_tmp) == ("inside", "inside")


NODE_SCRIPT = """const kept = [];
function keepBuffers() { for (let i = 0; i < 50; i++) kept.push(Buffer.alloc(1 << 20)); }
keepBuffers();
console.log("ready");
process.stdin.resume();"""


def test_node():
    with started("node", "--perf-basic-prof", "--interpreted-frames-native-stack", "-e",
                 NODE_SCRIPT, env=profiled()) as process:
        process.stdout.readline()
        heaptally("dump", process.pid, "-o", "named.pb")
        Path(f"/tmp/perf-{process.pid}.map").unlink()
        heaptally("dump", process.pid, "-o", "unnamed.pb")
    assert "keepBuffers" in heaptally("top", "--traces", "-n", 1, "named.pb").stdout
    assert "--perf-basic-prof" in heaptally("top", "unnamed.pb").stderr
