"""Binaries that are hard to take names from, and places that are hard to dump to."""
import errno
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from hazards import (IN_NAMESPACES, SURE, both_rates, build_plugin, build_twin_plugins, compare,
                     next_line, require_namespaces, stack_of)
from pprof_file import Profile
from support import PYTHON, build_host, dumps_in, profiled, run

PLAIN_HOST = "loader/hold_one_block.c"


def sure_leaves(profile):
    return [sample.stack[0] for sample in profile.samples if sample.values["inuse_space"] == SURE]


@both_rates
@pytest.mark.parametrize("placement", ["-pie", "-no-pie"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_every_linker_and_placement_gives_names(rate, linker, placement):
    host = build_host(PLAIN_HOST, f"-fuse-ld={linker}", placement)
    stack = stack_of(compare(host, rate=rate).at_exit, "hold")
    assert stack[:2] == ("hold", "main") and stack[-1] == "_start"


@both_rates
def test_a_stripped_program_has_a_whole_stack_and_borrows_no_names(rate):
    profile = compare(build_host(PLAIN_HOST, "-s", "-rdynamic"), rate=rate).at_exit
    stack = stack_of(profile, "main")
    assert stack[:2] == (None, "main") and stack[-1] == "_start"
    assert profile.mappings[0].file.endswith("hold_one_block") and profile.mappings[0].build_id


@both_rates
@pytest.mark.parametrize("name", [b"two words", b"caf\xe9 \xff", b"new\nline", b"100%p (deleted)"])
def test_odd_bytes_in_paths(rate, name, tmp_path):
    folder = tmp_path / os.fsdecode(name)
    folder.mkdir()
    host = shutil.copy(build_host("counting/call_plugin.c"), folder / folder.name)
    plugin = shutil.copy(build_plugin(), folder)
    profile = compare(host, plugin, "plugin_allocate", rate=rate, parent=folder).at_exit
    assert stack_of(profile, "main")[:3] == ("plugin_allocator", "plugin_allocate", "main")


@both_rates
def test_a_program_started_through_the_loader_has_names(rate):
    host = build_host(PLAIN_HOST)
    loader = re.search(r"interpreter: (.*)]", run("readelf", "--segments", host).stdout)[1]
    profile = compare(loader, host, rate=rate).at_exit
    assert stack_of(profile, "hold")[:2] == ("hold", "main")


@both_rates
@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("change", ["delete", "replace"])
def test_a_changed_binary_never_lends_another_builds_names(rate, change, when, build_id):
    flag = f"-Wl,--build-id={build_id}"
    programs = [build_host("files/replace_own_files.c", f"-DALLOCATOR={name}", flag)
                for name in ("running_build", "waiting_build")]

    def install(folder):
        names = ["program", "next_program", "plugin.so", "next_plugin.so"]
        for source, name in zip(programs + build_twin_plugins(flag), names):
            shutil.copy(source, folder / name)

    leaves = sure_leaves(compare("./program", change, when, rate=rate, prepare=install).at_exit)
    assert len(leaves) == 2 and set(leaves) <= {"running_build", "first_allocator", None}


@both_rates
@pytest.mark.parametrize("cause, error", [("missing", errno.ENOENT), ("read-only", errno.EROFS),
                                          ("full", errno.ENOSPC), ("limit", errno.EFBIG)])
def test_a_failed_dump_gives_one_message_and_the_next_works(rate, cause, error):
    needs_mounts = cause in ("read-only", "full")
    if needs_mounts:
        require_namespaces()
    left_behind = []

    def see_both_dumps(process, folder):
        assert next_line(process.stdout) == "broken\n"
        if folder.name != "plain":
            assert os.strerror(error) in next_line(process.stderr)
        print(file=process.stdin, flush=True)
        assert next_line(process.stdout) == "mended\n"
        if folder.name == "profiled":
            left_behind.extend(map(Profile, Path(f"/proc/{process.pid}/cwd/out").iterdir()))

    result = compare(build_host("files/fail_to_dump.c"), cause, rate=rate, at_exit=0,
                     out="out/heaptally.%e.%p.%n.pb.gz", converse=see_both_dumps,
                     launcher=IN_NAMESPACES if needs_mounts else (),
                     prepare=lambda folder: (folder / "out").mkdir())
    assert result.figure("errno") == error
    assert [profile.total(leaf="hold") for profile in left_behind] == [SURE]


@both_rates
def test_a_process_killed_in_a_dump_leaves_no_file(rate):
    try:
        os.close(os.open(".", os.O_WRONLY | os.O_TMPFILE))
    except OSError as refusal:
        pytest.skip(f"this file system has no nameless files: {refusal}")
    run("prlimit", "--core=0", build_host("files/die_while_writing.c"), env=profiled(rate=rate),
        status=-signal.SIGSYS)
    assert os.listdir() == []


@both_rates
@pytest.mark.parametrize("is_dangling", [False, True], ids=["to_a_file", "dangling"])
@pytest.mark.parametrize("arguments, out", [(["dump.1"], "."), ([], "dump.1"), ([], "dump.%n")],
                         ids=["call", "fixed_name", "numbered_name"])
def test_a_link_under_the_output_name_is_not_followed(rate, arguments, out, is_dangling, tmp_path):
    target = tmp_path / "precious"
    if not is_dangling:
        target.write_text("precious")

    def plant_links(folder):
        for name in "dump.0", "dump.1":
            (folder / name).symlink_to(target)

    result = compare(build_host("files/dump_to_path.c"), *arguments, rate=rate, out=out, at_exit=0,
                     prepare=plant_links)
    assert not target.exists() if is_dangling else target.read_text() == "precious"
    [written] = [path for path in result.folder.glob("dump.*") if not path.is_symlink()]
    assert result.figure("errno") == 0 and Profile(written).total(leaf="hold") == SURE


def test_a_program_has_the_name_that_it_was_started_by():
    program = build_host("holds_memory.c")
    os.symlink(program, "alias")
    run("./alias", input="", env=profiled(at_exit=1, out="%e.pb.gz"))
    with open(program, "rb") as file:
        run(f"/proc/self/fd/{file.fileno()}", input="", pass_fds=[file.fileno()],
            env=profiled(at_exit=1, out="%e.pb.gz"))
    assert sorted(path.name for path in dumps_in()) == ["alias.pb.gz", "holds_memory.pb.gz"]


def test_forked_children_that_can_keep_no_ledger_file_warn_once_between_them():
    Path("ledgers").mkdir()
    done = run(PYTHON, "-c", """if True:
        import os
        os.rename("ledgers", "gone")
        for _ in range(5):
            os.wait() if os.fork() else os._exit(0)""", env=profiled(ledger="ledgers"))
    assert done.stderr.count("cannot keep a ledger file") == 1
