"""heaptally run."""
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from pprof_file import Profile
from support import (COMMAND, LIBRARY, ROOT, build_host, dump_by_signal, dumps_in, environment,
                     heaptally, install_under, run, started)


def environment_under(*flags, **variables):
    text = heaptally("run", *flags, "--", "env", env=environment(**variables)).stdout
    return dict(line.split("=", 1) for line in text.splitlines() if "=" in line)


def assert_profiles(command):
    run(command, "run", "--rate", 1, "-o", "dump.pb.gz", "--", "sh", "-c", 'exec "$0"',
        build_host("holds_memory.c"), stdin=subprocess.DEVNULL)
    assert Profile("dump.pb.gz").total(leaf="hold") == 1000


def test_the_pid_the_signals_and_the_status_are_the_commands():
    with started(COMMAND, "run", "--rate=1", build_host("holds_memory.c"), "3",
                 stderr=subprocess.PIPE) as process:
        notice = process.stderr.readline()
        assert f"{Path.cwd()}/heaptally.%e.{process.pid}.%n.pb.gz" in notice
        assert f"heaptally dump {process.pid}" in notice
        process.stdout.readline()
        assert Profile(dump_by_signal(process.pid)).total(leaf="hold") == 1000
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    heaptally("run", "sh", "-c", "exit 7", status=7)
    ignored = ["grep", "SigIgn", "/proc/self/status"]
    assert heaptally("run", *ignored).stdout == run(*ignored).stdout


@pytest.mark.parametrize("flags, variables, programs", [
    ([], {}, ["bash"]),
    (["--at-exit"], {}, ["bash", "true"]),
    ([], {"HEAPTALLY_AT_EXIT": 1}, ["bash", "true"]),
    ([], {"HEAPTALLY_AT_EXIT": 1, "HEAPTALLY_EXIT_PID": 1}, ["bash"]),
    (["--peak"], {}, ["bash"]),
    (["--no-at-exit"], {}, []),
    ([], {"HEAPTALLY_AT_EXIT": 0}, []),
])
def test_who_dumps_at_exit(flags, variables, programs):
    heaptally("run", *flags, "--", "bash", "-c", "cd /; /bin/true; exit 0",
              env=environment(**variables))
    assert sorted(Profile(dump).facts["program"] for dump in dumps_in()) == programs


def test_each_setting_has_a_flag():
    table = (ROOT / "dump/base/settings.c").read_text()
    names = re.findall(r'^    \{"([A-Z_]+)",', table, re.MULTILINE)
    text = heaptally("run", "--help").stdout
    assert len(names) > 10 and all(f"--{name.lower().replace('_', '-')} " in text for name in names)
    env = environment_under("--depth", 5, "--thread-names", HEAPTALLY_DEPTH=9, HEAPTALLY_KEEP=3)
    assert [env[f"HEAPTALLY_{name}"] for name in ("DEPTH", "THREAD_NAMES", "KEEP")] == list("513")


def test_a_peak_defaults_to_a_finer_rate():
    assert environment_under("--peak")["HEAPTALLY_RATE"] == "16K"
    assert environment_under("--rate", "1M", "--peak")["HEAPTALLY_RATE"] == "1M"


@pytest.mark.parametrize("flags", [["--rate", "fast"], ["--signal", "KILL"], ["--out", "%q"],
                                   ["--peak", "--no-at-exit"]])
def test_a_bad_setting_stops_the_command_from_starting(flags):
    done = heaptally("run", *flags, "--", "touch", "ran", status=2)
    assert done.stderr.count("\n") == 1 and flags[0] in done.stderr and not Path("ran").exists()


def test_a_relative_out_is_kept_from_any_directory():
    folder = Path("100% sure")
    folder.mkdir()
    heaptally("run", "--out", "dumps/", "--", "env", "-C", "/", "true", cwd=folder)
    assert len(dumps_in(folder / "dumps")) == 1
    assert "cannot be written" in heaptally("run", "--out", "no/such/file", "true").stderr


def test_directories_are_made_and_a_lone_file_is_called_one():
    said = heaptally("run", "--out", "new/dumps/", "--ledger", "new/ledgers", "--",
                     "sh", "-c", "ls new/ledgers")
    assert ".ledger" in said.stdout and said.stderr.count("\n") == 1
    assert "dumps go to" in said.stderr
    assert "dumps go to" in heaptally("run", "--out", "new/dumps", "true").stderr
    assert "dumps go to" in heaptally("run", "--out", "new/%n.pb.gz", "true").stderr
    assert "each dump replaces the file" in heaptally("run", "--out", "dumps", "true").stderr
    assert "Not a directory" in heaptally("run", "--out", "dumps/more/", "true").stderr


def test_an_existing_preload_is_kept():
    assert environment_under(LD_PRELOAD="libz.so.1")["LD_PRELOAD"] == f"{LIBRARY}:libz.so.1"
    assert environment_under(COMMAND, "run")["LD_PRELOAD"] == str(LIBRARY)


def test_a_command_that_cannot_run_exits_as_in_a_shell():
    Path("plain").write_text("")
    assert heaptally("run", "nope", status=127).stderr == "heaptally: nope: command not found\n"
    assert "Permission denied" in heaptally("run", "./plain", status=126).stderr


def test_it_says_why_a_program_will_not_be_profiled():
    static = build_host("holds_memory.c", "-static")
    Path("script").write_text(f"#!{static}\n")
    Path("script").chmod(0o755)
    for program in static, "./script":
        done = heaptally("run", program, stdin=subprocess.DEVNULL)
        assert "statically linked" in done.stderr and done.stdout == "holding\n"
    foreign = bytearray(Path("/bin/true").read_bytes())
    foreign[18:20] = b"\xfe\x7f"  # e_machine
    Path("script").write_bytes(foreign)
    assert "another architecture" in heaptally("run", "./script", status=None).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_it_says_that_a_set_uid_program_will_not_be_profiled():
    if os.statvfs(".").f_flag & os.ST_NOSUID:
        pytest.skip("the scratch folder's file system ignores set-uid")
    shutil.copy("/bin/true", "privileged")
    os.chown("privileged", 65534, -1)
    os.chmod("privileged", 0o4755)
    assert "set-uid" in heaptally("run", "./privileged").stderr


@pytest.mark.parametrize("folder", ["with space", "with:colon and space"])
def test_the_library_may_lie_under_any_path(folder):
    Path(folder).mkdir()
    shutil.copy(LIBRARY, folder)
    assert_profiles(Path(shutil.copy(COMMAND, folder)).absolute())


def test_an_installed_tree_stands_alone_wherever_it_is_moved():
    prefix = install_under("stage").rename("moved").absolute()
    Path("link").symlink_to(prefix / "bin/heaptally")
    assert_profiles("./link")
    maps = run("./link", "run", "--no-at-exit", "cat", "/proc/self/maps").stdout
    assert f"{prefix}/lib/libheaptally.so" in maps and str(ROOT) + "/build" not in maps
    for library in prefix.glob("lib/libheaptally.so*"):
        library.unlink()
    assert "libheaptally.so is neither in" in run("./link", "run", "true", status=2).stderr
