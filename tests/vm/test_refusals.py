"""What the kernel refuses an ordinary user. Each remedy that a message names is then tried."""
import re
from pathlib import Path

import pytest

from machine import report, sh
from support import started

AS_USER = {"user": "user", "group": "user", "extra_groups": []}


def as_user(script, status=0):
    return sh(script, status=status, **AS_USER)


@pytest.fixture(autouse=True)
def guarded_kernel(public_folder, monkeypatch):
    """Yama as on Ubuntu. The other two are Debian's defaults."""
    monkeypatch.chdir(public_folder)
    assert sh("sysctl -n kernel.perf_event_paranoid fs.protected_symlinks").stdout == "3\n1\n"
    sh("sysctl kernel.yama.ptrace_scope=1")
    yield
    sh("sysctl kernel.perf_event_paranoid=3")


@pytest.fixture
def server(guarded_kernel):
    """The pid of a profiled program of the user's."""
    with started("heaptally", "run", "--ledger", "ledgers", "server", **AS_USER) as process:
        assert process.stdout.readline() == "full\n"
        yield process.pid


def test_reading_a_process_under_yama(server):
    said = as_user(f"heaptally top {server}", status=2).stderr
    assert "ptrace_scope" in said and "sudo" in said
    assert " leak" in as_user(f"sudo heaptally top {server}").stdout
    assert " leak" in as_user(f"heaptally top {re.search(r'/[^ ]*[.]ledger', said)[0]}").stdout


@pytest.mark.parametrize("command", ["holders", "record --kind threads -o threads.pb.gz"])
def test_scanning_and_recording_under_yama(server, command):
    said = as_user(f"heaptally {command} {server}", status=2).stderr
    assert "ptrace_scope" in said and "sudo" in said
    as_user(f"sudo heaptally {command} {server}")


def test_attaching_under_yama():
    with started("server", **AS_USER) as process:
        assert process.stdout.readline() == "full\n"
        assert "use sudo" in as_user(f"heaptally attach {process.pid}", status=2).stderr
        as_user(f"sudo heaptally attach {process.pid}")


def test_what_starts_the_program_itself_needs_no_right_under_yama():
    as_user("heaptally check -- /bin/true")
    with started("heaptally", "run", "--serve", "127.0.0.1:6060", "server", **AS_USER) as process:
        assert process.stdout.readline() == "full\n"
        assert 'site="leak"' in sh("curl --silent http://127.0.0.1:6060/metrics").stdout


def test_recording_under_debians_perf_event_paranoid(server):
    def assert_records(prefix):
        Path("cpu.pb.gz").unlink(missing_ok=True)
        sh(f"{prefix} {record}")
        assert report("top", "cpu.pb.gz")["rows"][0]["name"] == "spin"

    def with_capability(name):
        return f"setpriv --reuid user --regid user --clear-groups --inh-caps +{name} " \
               f"--ambient-caps +{name}"

    record = f"heaptally record --seconds 3 -o cpu.pb.gz {server}"
    said = as_user(record, status=2).stderr
    assert re.findall(r"CAP_\w+", said) == ["CAP_SYS_ADMIN"] and "sudo" in said
    sh(f"{with_capability('perfmon')} {record}", status=2)
    assert_records(with_capability("sys_admin"))
    assert_records("sudo --user user sudo")
    [lowering] = re.findall("`(.+)`", said)
    as_user(lowering)
    assert_records("sudo --user user")


def test_root_does_not_write_through_another_users_link(server):
    Path("precious").write_text("root's own")
    as_user(f"ln -s {Path('precious').absolute()} /tmp/heap.pb.gz")
    said = sh(f"heaptally dump {server} -o /tmp/heap.pb.gz", status=2).stderr
    assert "protected_symlinks" in said and Path("precious").read_text() == "root's own"
    sh(f"rm /tmp/heap.pb.gz; heaptally dump {server} -o /tmp/heap.pb.gz")
