"""Changing the rate from outside, for good or for a window."""
import contextlib
import signal
import subprocess
from pathlib import Path

import pytest

from pprof_file import Profile
from puppet import dumped, puppet
from support import COMMAND, GIB, KIB, MIB, heaptally, refusal, started, wait_for

OWN_RATE = 512 * KIB


def catch_up(host):
    """A thread follows a new rate within 1 MiB of its own allocation."""
    host.do("churn", 2, MIB)


@contextlib.contextmanager
def window(host, *flags):
    """A window that stays open until the test ends it."""
    with started(COMMAND, "dump", host.pid, "--seconds", "1h", "-o", "window.pb.gz", *flags,
                 stderr=subprocess.PIPE) as command:
        assert "Ctrl-C" in command.stderr.readline()
        yield command


def interrupted(command, number=signal.SIGINT):
    command.send_signal(number)
    assert command.wait() == 0, command.stderr.read()
    return Profile("window.pb.gz")


def test_rate_shows_and_changes_the_rate():
    with puppet(rate=0) as host:
        assert heaptally("rate", host.pid).stdout == "0\n"
        heaptally("rate", host.pid, 1)
        catch_up(host)
        host.do("first", 100, 30)
        assert dumped(host.pid).total(leaf="hold_first") == 3000
        heaptally("rate", host.pid, "1.5 MiB")
        assert host.do("rate") == int(heaptally("rate", host.pid).stdout) == 1536 * KIB
        assert dumped(host.pid).total(leaf="hold_first") == 3000


@pytest.mark.parametrize("rate", ["fast", "", 4 * GIB + 1])
def test_a_bad_rate_is_refused(rate):
    with puppet() as host:
        refusal("rate", host.pid, rate)
        refusal("dump", host.pid, "--seconds", 1, "--rate", rate)
        assert host.do("rate") == 1


def test_flags_that_do_not_go_together_are_refused():
    Path("file").touch()
    with puppet() as host:
        assert "--seconds" in refusal("dump", host.pid, "--rate", 1)
        assert "--peak" in refusal("dump", host.pid, "--seconds", 1, "--peak")
        assert "--seconds" in refusal("dump", host.pid, "--seconds", 0)
    assert "running process" in refusal("dump", "file", "--seconds", 1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_window_holds_what_was_allocated_in_it_and_restores_the_rate(number):
    with puppet(rate=OWN_RATE) as host:
        host.do("first", 20, MIB)
        with window(host, "--rate", 1) as command:
            assert host.do("rate") == 1
            catch_up(host)
            host.do("second", 1000, 48)
            host.do("free_second", 400)
            host.do("free_first", 10)
            profile = interrupted(command, number)
        assert host.do("rate") == OWN_RATE
    assert profile.total("alloc_space", leaf="hold_second") == 48_000
    assert profile.total("inuse_space", leaf="hold_second") == 28_800
    assert not any("hold_first" in sample.stack for sample in profile.samples)
    assert profile.period == 1 and 0 < profile.duration_ns < 3600e9


def test_a_window_leaves_out_older_blocks_of_the_same_site_and_size():
    with puppet() as host:
        host.do("label")
        host.do("first", 3000, 48)
        with window(host) as command:
            host.do("first", 500, 48)
            profile = interrupted(command)
    for kind in ("alloc_objects", "inuse_objects"):
        assert profile.total(kind) == profile.total(kind, leaf="hold_first", tenant="acme") == 500


def test_a_window_stays_right_when_old_labels_give_way():
    with puppet(memory="4M") as host:
        host.do("requests", 1000, 100)
        with window(host) as command:
            host.do("requests", 30_000, 100)
            profile = interrupted(command)
    assert profile.total("alloc_objects", leaf="churn") == 30_000
    ids = [int(each.labels["request"]) for each in profile.samples if "request" in each.labels]
    assert 0 < len(ids) < 30_000 and min(ids) >= 1000
    assert all(value >= 0 for sample in profile.samples for value in sample.values.values())


def test_a_window_outlasts_its_lease_and_ends_by_itself():
    with puppet(rate=OWN_RATE) as host:
        heaptally("dump", host.pid, "--seconds", 2.5, "--rate", 1, "-o", "window.pb.gz")
        assert host.do("rate") == OWN_RATE
    profile = Profile("window.pb.gz")
    assert profile.period == 1 and profile.duration_ns >= 2.5e9


def test_the_host_falls_back_when_the_command_is_killed():
    with puppet(rate=4 * GIB) as host:
        with window(host, "--rate", 1) as command:
            catch_up(host)
            command.kill()
        wait_for(lambda: host.do("rate") == 4 * GIB, "the lease to run out")
        host.do("first", 1000, 16)
        assert int(dumped(host.pid).facts["samples_live"]) < 100


def test_one_window_at_a_time_but_a_dead_one_is_no_obstacle():
    with puppet(rate=OWN_RATE) as host:
        with window(host, "--rate", 100) as command:
            assert "another heaptally" in refusal("dump", host.pid, "--seconds", 1, "--rate", 7)
            assert host.do("rate") == 100
            command.kill()
        with window(host, "--rate", 7) as command:
            assert host.do("rate") == 7
            interrupted(command)


def test_a_rate_that_is_set_during_a_window_holds_after_it():
    with puppet(rate=OWN_RATE) as host:
        with window(host, "--rate", 1) as command:
            heaptally("rate", host.pid, "8K")
            assert host.do("rate") == 1
            interrupted(command)
        assert host.do("rate") == 8 * KIB


def test_a_window_never_touches_the_program_that_replaces_its_own():
    # With fixed addresses the new program's ledger lies just where the old one did.
    with puppet("setarch", "-R", rate=OWN_RATE) as host, window(host, "--rate", 1) as command:
        host.do("exec")
        assert command.wait() == 2 and "replaced its program" in command.stderr.read()
        assert host.do("rate") == OWN_RATE
    assert not Path("window.pb.gz").exists()


def test_an_output_that_cannot_be_written_is_refused_before_the_wait():
    with puppet() as host:
        assert "missing" in refusal("dump", host.pid, "--seconds", "1h", "-o", "missing/out.pb.gz")
