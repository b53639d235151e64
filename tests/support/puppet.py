"""Drives tests/hosts/puppet.c, and reads it from outside."""
import contextlib
import os
import signal
from pathlib import Path

import pytest

from pprof_file import Profile
from support import build_host, heaptally, profiled, run, started, wait_for

NOBODY = 65534


class Puppet:
    def __init__(self, process):
        self.process = process
        self.pid = process.pid
        self.answer()

    def answer(self):
        return int(self.process.stdout.readline())

    def send(self, *words):
        print(*words, file=self.process.stdin, flush=True)

    def do(self, *words):
        self.send(*words)
        return self.answer()

    def kill(self):
        self.process.kill()
        assert self.process.wait() == -signal.SIGKILL


@contextlib.contextmanager
def puppet(*launcher, program=None, options=None, **settings):
    """Starts a puppet with these settings; at rate 1 unless they say otherwise."""
    env = profiled(**{"rate": 1} | settings)
    with started(*launcher, program or build_host("puppet.c"), env=env, **options or {}) as process:
        yield Puppet(process)


def dumped(source, *flags):
    """The profile that `heaptally dump` makes of a pid, a ledger file or a core dump."""
    heaptally("dump", source, "-o", "dumped.pprof", *flags)
    return Profile("dumped.pprof")


def contents(profile):
    """All the samples of a profile, in a form that can be compared. Only a running process
    has mapped_resident and pinned_space, so those are left out."""
    def comparable(sample):
        values = {kind: value for kind, value in sample.values.items()
                  if kind not in ("mapped_resident", "pinned_space")}
        return sample._replace(labels=sorted(sample.labels.items()), values=values)
    return sorted(repr(sample) for sample in map(comparable, profile.samples)
                  if any(sample.values.values()))


def ledgers_in(folder="."):
    return sorted(Path(folder).glob("*.ledger"))


def ledger_of(pid, folder="."):
    [ledger] = Path(folder).glob(f"heaptally.*.{pid}.*.ledger")
    return ledger


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, value in (line.split(":", 1) for line in lines)}


def stop(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: status_of(pid)["State"].startswith("T"), "the process to stop")


def core_of(pid):
    run("gcore", "-o", "core", pid)
    return Path(f"core.{pid}")


def in_namespaces(*kinds):
    """The words that start a program in private namespaces. Skips where that is not permitted."""
    words = ["unshare", *kinds] + ["--map-root-user"] * (os.geteuid() != 0)
    if run(*words, "true", status=None).returncode != 0:
        pytest.skip(f"`{' '.join(words)}` is not permitted here")
    return words
