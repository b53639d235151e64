"""HEAPTALLY_GROWTH and HEAPTALLY_NEAR_LIMIT. The cgroups here are folders of made-up files."""
import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from pprof_file import Profile
from puppet import puppet
from support import GIB, MIB, dumps_in, wait_for

LIMIT = 1000 * MIB
FILES = {
    "v1": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
    "v2": ("memory.max", "memory.current", "inactive_file"),
}


def finish(host):
    """Exit waits for every dump that has been asked for."""
    host.send("exit")
    assert host.process.wait() == 0


def test_growth_dumps_each_time_the_high_mark_has_risen_by_the_step():
    with puppet(growth="10M") as host:
        for count in (1, 2, 3):
            host.do("first", 10, MIB)
            wait_for(lambda: len(dumps_in()) >= count, "a dump")
        host.do("first", 9, MIB)
        finish(host)
    profiles = [Profile(path) for path in dumps_in()]
    assert [each.total(leaf="hold_first") for each in profiles] == [10 * MIB, 20 * MIB, 30 * MIB]
    assert {each.facts["reason"] for each in profiles} == {"growth"}


def test_a_heap_that_hovers_at_its_mark_dumps_once():
    with puppet(growth="10M", signal="none") as host:
        for _ in range(50):
            host.do("first", 11, MIB)
            host.do("free_first", 11)
        finish(host)
    assert len(dumps_in()) == 1


def test_one_leap_over_many_steps_dumps_once():
    with puppet(growth="1M") as host:
        host.do("first", 1, 100 * MIB)
        host.do("second", 10, 1000)
        finish(host)
    assert len(dumps_in()) == 1


def test_a_forked_child_dumps_for_its_own_growth():
    with puppet(growth="10M") as host:
        child = host.do("fork")
        host.do("first", 10, MIB)
        host.do("exit")
        finish(host)
    assert [Profile(path).facts["pid"] for path in dumps_in()] == [str(child)]


class Cgroup:
    """Its usage file is a pipe, so the test answers each of the host's looks, one at a time."""

    def __init__(self, version, limit=LIMIT):
        limit_name, usage_name, self.cache_key = FILES[version]
        Path("cgroup").mkdir()
        self.limit, self.usage = Path("cgroup", limit_name), Path("cgroup", usage_name)
        self.limit.write_text(f"{limit}\n")
        self.set_cache(0)
        os.mkfifo(self.usage)
        self.look = None

    def set_cache(self, size):
        Path("cgroup/memory.stat").write_text(f"active_file 7\n{self.cache_key} {size}\n")

    def open_if_host_looks(self):
        with contextlib.suppress(OSError):
            return os.open(self.usage, os.O_WRONLY | os.O_NONBLOCK)

    def dumps_after(self, *percentages):
        """Gives these usages in turn. The look after the last shows that its dump is done."""
        for percentage in percentages:
            look = self.look or wait_for(self.open_if_host_looks, "a look at the cgroup")
            self.usage.unlink()
            os.mkfifo(self.usage)
            os.write(look, f"{int(LIMIT * percentage / 100)}\n".encode())
            os.close(look)
            self.look = wait_for(self.open_if_host_looks, "a look at the cgroup")
        return len(dumps_in())


def near_limit(**options):
    return puppet(near_limit="90%", cgroup="cgroup", options=options)


@pytest.mark.parametrize("version", FILES)
def test_near_the_limit_it_dumps_once_however_usage_hovers(version):
    cgroup = Cgroup(version)
    with near_limit() as host:
        host.do("first", 10, 1000)
        assert cgroup.dumps_after(10, 89.9) == 0
        assert cgroup.dumps_after(90) == 1
        assert cgroup.dumps_after(89, 91, 80, 92, 89.9, 90, 70, 94) == 1
    profile = Profile(dumps_in()[0])
    assert profile.facts["reason"] == "limit" and profile.total(leaf="hold_first") == 10_000


def test_files_that_were_written_by_hand_read_like_the_kernels():
    cgroup = Cgroup("v2", f" {LIMIT} \r")
    cgroup.set_cache(f"{LIMIT // 2}\r")
    with near_limit():
        assert [cgroup.dumps_after(each) for each in (99, 141)] == [0, 1]


def test_a_climb_to_the_limit_gives_three_dumps_and_a_new_climb_more():
    cgroup = Cgroup("v2")
    with near_limit():
        assert [cgroup.dumps_after(each) for each in (91, 95, 97.5, 99, 100, 120)] == [
            1, 2, 3, 3, 3, 3]
        assert cgroup.dumps_after(30, 99, 100) == 4


@pytest.mark.parametrize("version", FILES)
def test_page_cache_that_the_kernel_would_drop_does_not_count(version):
    cgroup = Cgroup(version)
    cgroup.set_cache(LIMIT // 2)
    with near_limit():
        assert cgroup.dumps_after(99) == 0
        cgroup.set_cache(LIMIT // 100)
        assert cgroup.dumps_after(92) == 1


@pytest.mark.parametrize("version, no_limit", [("v1", 2 ** 63 - 4096), ("v2", "max")])
def test_without_a_limit_it_says_so_once_and_follows_one_that_is_set_later(version, no_limit):
    cgroup = Cgroup(version, no_limit)
    with near_limit(stderr=subprocess.PIPE) as host:
        assert "no cgroup memory limit" in host.process.stderr.readline()
        Path("new_limit").write_text(f"{GIB}\n")
        Path("new_limit").replace(cgroup.limit)
        assert cgroup.dumps_after(50, 95) == 1
        host.kill()
        assert host.process.stderr.read() == ""
