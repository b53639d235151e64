"""Source lines: agreement with addr2line, every place that debug files live, and wrong builds."""
import contextlib
import functools
import gzip
import http.server
import itertools
import os
import pty
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from pprof_file import Profile, fields_of, last
from pprof_oracle import pprof
from support import (COMMAND, HOSTS, TIME_LIMIT, build_host, environment, free_port, heaptally,
                     heaptally_json, profiled, run, started)

SOURCE = HOSTS / "inlined.cc"


def line_of(call):
    lines = SOURCE.read_text().splitlines()
    return next(i for i, line in enumerate(lines, 1) if line.endswith(f"// line of {call}"))


INLINED_MALLOC = [(name, str(SOURCE), line_of(call)) for name, call in (
    ("innermost", "malloc"), ("middle", "innermost"), ("fill_cache", "middle"))]


def program_frames(path):
    """Maps each offset in the program's mapping to its (function, file, line), innermost first."""
    profile, top = Profile(path), fields_of(gzip.decompress(Path(path).read_bytes()))
    functions = {last(f, 1): (profile.strings[last(f, 3)], profile.strings[last(f, 4)])
                 for f in map(fields_of, top[5])}
    program = profile.mappings[0]
    return {
        last(location, 3) - program.start:
            [(*functions[last(line, 1)], last(line, 2)) for line in map(fields_of, location[4])]
        for location in map(fields_of, top[4]) if program.start <= last(location, 3) < program.limit
    }


def has_lines(path):
    return INLINED_MALLOC in program_frames(path).values()


def has_no_names(path):
    frames = program_frames(path)
    return frames and not any(frames.values())


def dump_of(program, name="heap.pb.gz"):
    run(Path(program).resolve(), env=profiled(rate=1, at_exit=1, out=name))
    return name


def build_id(program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]


def stripped_dump(*flags):
    """Runs ./app, stripped, and returns the program that it was stripped from."""
    program = build_host("inlined.cc", *flags)
    run("strip", "-o", "app", program)
    dump_of("app")
    assert has_no_names("heap.pb.gz")
    return program


def save_debug_file(program, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, path)


def by_build_id(folder, program):
    return f"{folder}/.build-id/{build_id(program)[:2]}/{build_id(program)[2:]}.debug"


def symbolized(*flags, **options):
    heaptally("symbolize", "heap.pb.gz", "-o", "out.pb.gz", *flags, **options)
    return "out.pb.gz"


def addr2line(tool, program, offset):
    code = next(line.split() for line in run("readelf", "-lW", program).stdout.splitlines()
                if "LOAD" in line and " R E " in line)
    page = os.sysconf("SC_PAGESIZE")
    address = int(code[2], 16) // page * page + offset
    lines = run(tool, "-f", "-i", "-e", program, hex(address)).stdout.splitlines()
    places = (place.split(" (discriminator")[0].rsplit(":", 1) for place in lines[1::2])
    return [(name, file, int(line)) if line.isdigit() and file != "??" else (name, "", 0)
            for name, (file, line) in zip(lines[::2], places)]


@pytest.mark.parametrize("compiler, flags", [
    ("g++", ["-fuse-ld=bfd"]),
    ("g++", ["-fuse-ld=lld"]),
    ("g++", ["-fuse-ld=bfd", "-no-pie", "-gdwarf-4"]),
    ("clang++", ["-fuse-ld=bfd"]),
    ("clang++", ["-fuse-ld=lld", "-Wl,--build-id"]),
])
def test_agrees_with_addr2line(compiler, flags):
    program = build_host("inlined.cc", *flags, compiler=compiler)
    dump_of(program)
    frames = program_frames(symbolized())
    assert max(map(len, frames.values())) >= 6  # std::vector's, inlined
    for offset, ours in frames.items():
        theirs = addr2line("addr2line", program, offset)
        assert [place for _, *place in ours] == [place for _, *place in theirs]
        # GNU's gives an inlined C++ function that has no linker name the name of its host.
        theirs = addr2line("llvm-addr2line", program, offset)
        assert len(ours) == len(theirs)
        for (our_name, _, _), (their_name, _, _) in zip(ours, theirs):
            assert our_name == their_name or our_name.endswith("::" + their_name)
    for kind in Profile("heap.pb.gz").types:
        assert Profile("out.pb.gz").total(kind) == Profile("heap.pb.gz").total(kind)


def test_inlined_library_code_is_not_taken_for_the_users():
    dump_of(build_host("inlined.cc"))
    rows = heaptally_json("top", symbolized())["rows"]
    (name,) = (row["name"] for row in rows if row["flat"] == 1000 * 1000)
    assert name.startswith("fill_vector")


def test_pprof_shows_the_lines_and_the_facts_are_kept():
    dump_of(build_host("inlined.cc"))
    report = pprof("-top", "-lines", "-symbolize=none", symbolized())
    assert f"innermost {SOURCE}:{line_of('malloc')} (inline)" in report
    assert Profile("out.pb.gz").comments == Profile("heap.pb.gz").comments


def test_a_second_pass_changes_nothing():
    dump_of(build_host("inlined.cc"))
    heaptally("symbolize", symbolized(), "-o", "again.pb.gz")
    assert program_frames("again.pb.gz") == program_frames("out.pb.gz")


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_debug_file_is_enough_without_the_binary(linker):
    program = stripped_dump(f"-fuse-ld={linker}")
    os.remove("app")
    save_debug_file(program, by_build_id("debug", program))
    assert has_no_names(symbolized())
    assert has_lines(symbolized("--debug-dir", "debug"))


def test_finds_a_build_under_any_name_in_any_of_the_folders():
    program = stripped_dump()
    os.makedirs("empty")
    os.makedirs("tree/deep/down")
    shutil.copy(program, "tree/deep/down/renamed")
    assert has_lines(symbolized("--debug-dir", "empty", "--debug-dir", "tree"))
    assert has_lines(symbolized("--debug-dir", "tree/deep/down/renamed"))


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
@pytest.mark.parametrize("place", ["linked.dbg", ".debug/linked.dbg"])
def test_follows_a_debuglink_to_the_same_build_only(place, flags):
    program = build_host("inlined.cc", *flags)
    save_debug_file(program, place)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={place}", program, "app")
    dump_of("app")
    assert has_lines(symbolized())
    save_debug_file(build_host("inlined.cc", "-DREBUILT", *flags), place)
    assert has_no_names(symbolized())


def test_never_uses_another_build():
    program = stripped_dump()
    # The same code under another id: nothing but the id can give it away.
    other = build_host("inlined.cc", "-Wl,--build-id=0x" + "ab" * 20)
    shutil.copy(other, "app")
    save_debug_file(other, by_build_id("debug", program))
    save_debug_file(other, "app.debug")
    shutil.copy(other, "debug/app")
    done = heaptally("symbolize", "heap.pb.gz", "-o", "out.pb.gz", "--debug-dir", "debug")
    assert has_no_names("out.pb.gz")
    assert re.search(f"app: .*another build.*{build_id(program)}", done.stderr)


def test_reads_dwarf_that_dwz_shared_from_the_same_build_only():
    shutil.copy(build_host("inlined.cc"), "app")
    shutil.copy(build_host("inlined.cc", "-DREBUILT"), "sibling")
    run("dwz", "-m", "shared.debug", "app", "sibling")
    dump_of("app")
    assert has_lines(symbolized())
    shared = Path("shared.debug")
    shared.write_bytes(shared.read_bytes().replace(bytes.fromhex(build_id(shared)), bytes(20)))
    assert not has_lines(symbolized())


def test_reads_split_dwarf():
    dump_of(build_host("inlined.cc", "-gsplit-dwarf"))
    assert has_lines(symbolized())


@contextlib.contextmanager
def debuginfod(files, before_answer=lambda: None):
    """A stand-in for a debuginfod server. Yields an environment that uses it."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            before_answer()
            body = Path(files[self.path]).read_bytes() if self.path in files else b""
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield using_debuginfod(server.server_port)
        finally:
            server.shutdown()


def using_debuginfod(port):
    return environment(DEBUGINFOD_URLS=f"http://127.0.0.1:{port}", no_proxy="127.0.0.1",
                       DEBUGINFOD_CACHE_PATH=Path("cache").resolve())


@pytest.mark.parametrize("is_honest", [True, False])
def test_asks_debuginfod_and_checks_its_answer(is_honest):
    program = stripped_dump()
    os.remove("app")
    other = build_host("inlined.cc", "-Wl,--build-id=0x" + "ab" * 20)
    save_debug_file(program if is_honest else other, "served")
    with debuginfod({f"/buildid/{build_id(program)}/debuginfo": "served"}) as env:
        assert (has_lines if is_honest else has_no_names)(symbolized(env=env))


def test_goes_on_when_debuginfod_is_down():
    dump_of(build_host("inlined.cc"))
    done = heaptally("symbolize", "heap.pb.gz", "-o", "out.pb.gz",
                     env=using_debuginfod(free_port()))
    assert has_lines("out.pb.gz")
    assert done.stderr.count("gave up on the servers in DEBUGINFOD_URLS") == 1


def test_shows_progress_on_a_terminal_only():
    program = stripped_dump()
    progress_seen = threading.Event()
    files = {f"/buildid/{build_id(program)}/debuginfo": program}
    ours, theirs = pty.openpty()
    with debuginfod(files, functools.partial(progress_seen.wait, TIME_LIMIT)) as env:
        with subprocess.Popen([COMMAND, "symbolize", "heap.pb.gz", "-o", "out.pb.gz"],
                              stderr=theirs, env=env) as process:
            os.close(theirs)
            shown = b""
            with contextlib.suppress(OSError):  # how a terminal ends
                while True:
                    shown += os.read(ours, 4096)
                    if re.search(rb"\r(asking debuginfod|downloading)", shown):
                        progress_seen.set()
        os.close(ours)
        assert progress_seen.is_set() and process.returncode == 0
        left_on_screen = [line.split(b"\r\x1b[K")[-1] for line in shown.split(b"\r\n")]
        assert all(line.startswith(b"heaptally: ") for line in left_on_screen[:-1])
        assert has_lines("out.pb.gz") and left_on_screen[-1] == b""
        shutil.rmtree("cache")
        assert "\x1b" not in heaptally("symbolize", "heap.pb.gz", "-o", "x", env=env).stderr


def test_top_lines_finds_them_by_itself():
    dump_of(build_host("inlined.cc"))
    rows = heaptally_json("top", "--lines", "heap.pb.gz")["rows"]
    flat = {row["name"]: row["flat"] for row in rows}
    assert flat[f"innermost {SOURCE}:{line_of('malloc')}"] == 3 << 20
    assert flat[f"fill_cache {SOURCE}:{line_of('calloc')}"] == 2 << 20


def test_top_finds_the_lines_of_a_running_process():
    with started(build_host("inlined.cc"), "wait", env=profiled(rate=1)) as host:
        assert host.stdout.readline() == "allocated\n"
        row = f"innermost {SOURCE}:{line_of('malloc')}"
        assert row in heaptally("top", "--lines", host.pid).stdout
        with started(COMMAND, "top", "--lines", "--watch", host.pid) as watcher:
            assert any(row in line for line in itertools.islice(watcher.stdout, 10))


def test_top_says_how_to_get_missing_names():
    program = stripped_dump()
    for flags in [], ["--lines"]:
        hint = heaptally("top", "heap.pb.gz", *flags).stderr
        assert "--debug-dir" in hint and "DEBUGINFOD_URLS" in hint and build_id(program) in hint
    done = heaptally("top", "--lines", "heap.pb.gz", "--debug-dir", program.parent)
    assert "inlined.cc" in done.stdout and "--debug-dir" not in done.stderr


def test_diff_names_a_stripped_program_as_top_does():
    program = stripped_dump()
    pair = "heap.pb.gz", "heap.pb.gz"
    assert build_id(program) in heaptally("diff", *pair).stderr
    named = heaptally_json("diff", *pair, "--debug-dir", program.parent)["rows"]
    in_top = heaptally_json("top", pair[0], "--debug-dir", program.parent)["rows"]
    assert {row["name"]: row["after"] for row in named} == {
        row["name"]: row["flat"] for row in in_top if row["flat"]}
    assert "fill_cache" in {row["name"] for row in named}


def test_refuses_a_debug_folder_that_is_not_there():
    dump_of(build_host("inlined.cc"))
    done = heaptally("symbolize", "heap.pb.gz", "-o", "out.pb.gz", "--debug-dir", "typo", status=2)
    assert "typo" in done.stderr and not Path("out.pb.gz").exists()


def test_does_not_open_a_pipe_that_has_taken_a_binarys_place():
    stripped_dump()
    os.remove("app")
    os.mkfifo("app")
    assert has_no_names(symbolized())


def test_report_finds_lines_by_itself_for_every_dump():
    program = stripped_dump()
    dumps = "heap.pb.gz", dump_of("app", "later.pb.gz")
    assert "--debug-dir" in heaptally("report", *dumps, "-o", "page.html").stderr
    shutil.copy(program, "app")
    # Only a frame that DWARF alone knows of can match this filter.
    assert not heaptally("report", *dumps, "--focus", "^innermost$", "-o", "page.html").stderr


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_never_gives_the_lines_of_discarded_code(linker):
    dump_of(build_host("discarded.c", "-ffunction-sections", "-Wl,--gc-sections",
                       f"-fuse-ld={linker}"))
    source = (HOSTS / "discarded.c").read_text().splitlines()
    lines = {name: line for frames in program_frames(symbolized()).values()
             for name, _, line in frames}
    assert lines["kept"] in (0, 1 + source.index("    keep(malloc(1000));"))
    assert lines["main"] in (0, 1 + source.index("    kept();"))


def test_sections_packed_with_zstd_give_lines():
    run("objcopy", "--compress-debug-sections=zstd", build_host("inlined.cc"), "app")
    assert "ZSTD" in run("readelf", "-t", "app").stdout
    dump_of("app")
    assert has_lines(symbolized())


@pytest.mark.parametrize("packing", ["zstd", "zlib"])
def test_sections_that_cannot_be_unpacked_get_a_message(packing):
    run("objcopy", f"--compress-debug-sections={packing}", build_host("inlined.cc"), "app")
    dump_of("app")
    sections = run("readelf", "-SW", "app").stdout
    start = int(re.search(r"\.debug_info +PROGBITS +\w+ (\w+)", sections)[1], 16)
    with open("app", "r+b") as file:
        file.seek(start + 24)  # past the header that says how it is packed
        file.write(bytes(64))
    assert "app: no lines" in heaptally("top", "--lines", "heap.pb.gz").stderr


def with_packed_symbols(program):
    """Makes ./app as Fedora's packages are made."""
    run("objcopy", "--only-keep-debug", program, "symbols")
    run("strip", "--strip-debug", "symbols")
    run("xz", "symbols")
    run("strip", "-o", "app", program)
    run("objcopy", "--add-section", ".gnu_debugdata=symbols.xz", "app")


def test_names_come_from_gnu_debugdata_with_no_flag():
    with_packed_symbols(build_host("inlined.cc"))
    dump_of("app")
    assert has_no_names("heap.pb.gz")
    assert "fill_cache" in heaptally("top", "heap.pb.gz").stdout
    assert "fill_cache" in str(program_frames(symbolized()))


def test_gnu_debugdata_of_another_build_is_not_used():
    stripped_dump()
    with_packed_symbols(build_host("inlined.cc", "-Wl,--build-id=0x0123456789abcdef"))
    assert "fill_cache" not in heaptally("top", "heap.pb.gz").stdout


def test_a_dump_from_outside_holds_the_names_in_gnu_debugdata():
    with_packed_symbols(build_host("holds_memory.c"))
    with started("./app", env=profiled(rate=1)) as process:
        process.stdout.readline()
        heaptally("dump", process.pid, "-o", "heap.pb.gz")
    assert Profile("heap.pb.gz").total(leaf="hold") == 1000
