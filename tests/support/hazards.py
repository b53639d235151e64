"""Runs a program with no preload and under heaptally, and checks that it cannot tell."""
import functools
import os
import re
import subprocess
import select
from pathlib import Path

import pytest
from pprof_file import Profile
from support import (KIB, LIBRARY, MIB, OWN_LIBRARY, TIME_LIMIT, build_host, dumps_in,
                     environment, profiled, run, started)

SURE = 16 * MIB  # SURE_BYTES of tests/hosts/hazard.h
DEFAULT_RATE = 512 * KIB
CUT = "[cut]"

# All that is off by default and changes what the library does inside a host.
OTHER_SETTINGS = {"ledger": ".", "interval": "50ms", "keep": 0, "growth": "64M", "peak": 1,
                  "labels": "tier=test", "thread_names": 1}
NO_TIMER = {"interval": "off"}  # which would keep a thread running

both_rates = pytest.mark.parametrize("rate", [DEFAULT_RATE, 1], ids=["default_rate", "rate_1"])
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user id")

# Runs a command as root of a user namespace of its own, with private mounts.
IN_NAMESPACES = ["unshare", "--map-root-user", "--mount"]


def require_namespaces():
    probe = [*IN_NAMESPACES, "--pid", "--fork", "mount", "-t", "tmpfs", "none", "."]
    refusal = subprocess.run(probe, capture_output=True, text=True, timeout=TIME_LIMIT)
    if refusal.returncode:
        pytest.skip(f"private namespaces are not permitted here: {refusal.stderr.strip()}")


@functools.cache
def numbers_of_calls():
    macros = run("gcc", "-E", "-dM", "-", input="#include <asm/unistd.h>").stdout
    return dict(re.findall(r"#define __NR_(\w+) (\d+)", macros))


def allowing(calls):
    """A launcher whose filter the library cannot read."""
    numbers = " ".join(number for name, number in numbers_of_calls().items() if name in calls)
    return [build_host("processes/allow_only.c"), numbers]


def build_plugin(source="loader/plugin.c", *flags):
    return build_host(source, "-shared", "-fPIC", *flags)


def build_twin_plugins(*flags):
    """Two plugins of one layout, which allocate in first_allocator and other_allocator."""
    return [build_plugin("loader/plugin.c", f"-DALLOCATOR={name}", f"-DFRAME_BYTES={size}", *flags)
            for name, size in [("first_allocator", 256), ("other_allocator", 1024)]]


def next_line(pipe):
    """Reads one line and nothing beyond it, within the time limit."""
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([pipe], [], [], TIME_LIMIT)[0], "gave up waiting for a line"
        byte = os.read(pipe.fileno(), 1)
        assert byte, f"the output ended after {line}"
        line += byte
    return line.decode()


class Run:
    """What one run of a program left behind."""

    def __init__(self, argv, folder, env, prepare, converse, options):
        self.folder = folder
        folder.mkdir()
        prepare(folder)
        with started(*argv, env=env, cwd=folder, stderr=subprocess.PIPE, errors="replace",
                     **options) as process:
            converse(process, folder)
            self.stdout, errors = process.communicate(timeout=TIME_LIMIT)
        lines = errors.splitlines()
        self.pid, self.status = process.pid, process.returncode
        self.warnings = [line for line in lines if line.startswith("heaptally: ")]
        self.stderr = [line for line in lines if line not in self.warnings]

    def read(self, name):
        return Profile(self.folder / name)

    def figure(self, name):
        """What the program passed to record()."""
        return int((self.folder / name).read_text())

    @functools.cached_property
    def profiles(self):
        return [Profile(path) for path in dumps_in(self.folder)]

    def dumped_on(self, reason):
        return [profile for profile in self.profiles if profile.facts["reason"] == reason]

    @property
    def at_exit(self):
        """The only one, or else the one that is not a forked child's."""
        found = self.dumped_on("exit")
        [profile] = [each for each in found
                     if len(found) == 1 or int(each.facts["pid"]) == self.pid]
        return profile


def compare(*argv, warnings=0, launcher=(), library=LIBRARY, parent=Path(), malloc_conf="",
            prepare=lambda folder: None, converse=lambda process, folder: None, options=None,
            baseline="", also=None, **settings):
    """Returns the run under heaptally, which dumps at exit, with the other as its `plain`.

    Both must succeed with the same output, apart from at most `warnings` lines of heaptally's.
    A `launcher` runs with nothing preloaded. `prepare` fills each run's folder beforehand.
    The plain run has glibc's malloc, unless the program needs a `baseline` such as JEMALLOC.
    Except at rate 1, there is a third run with OTHER_SETTINGS, which `also` can override,
    and a fourth on the plain run's own malloc.
    """
    settings = {"at_exit": 1, "seed": 1} | settings
    ways = [("plain", baseline, environment()), ("profiled", library, profiled(**settings))]
    if settings.get("rate") != 1:
        ways.append(("other_settings", library,
                     profiled(**OTHER_SETTINGS | settings | (also or {}))))
        if library == LIBRARY != OWN_LIBRARY:
            ways.append(("own_malloc", OWN_LIBRARY, profiled(**settings)))
    runs = []
    for name, preload, env in ways:
        env.pop("LD_PRELOAD", None)
        preload = f"{preload} {baseline}" if preload == OWN_LIBRARY else preload
        command = [*launcher, "env", f"LD_PRELOAD={preload}", f"MALLOC_CONF={malloc_conf}", *argv]
        runs.append(Run(command, parent.resolve() / name, env, prepare, converse, options or {}))
        assert runs[-1].status == 0, f"{name}: {runs[-1].stderr} {runs[-1].warnings}"
        assert (runs[-1].stdout, runs[-1].stderr) == (runs[0].stdout, runs[0].stderr), name
        assert len(runs[-1].warnings) <= warnings, (name, runs[-1].warnings)
    runs[1].plain = runs[0]
    return runs[1]


def stack_of(profile, under):
    """The one stack that passes through a function and holds a sure block."""
    [stack] = {tuple(sample.stack) for sample in profile.samples
               if under in sample.stack and sample.values["inuse_space"] >= SURE}
    return stack


def assert_all_freed(profile, leaf):
    assert profile.total("alloc_space", leaf=leaf) > 0
    assert profile.total("inuse_space", leaf=leaf) == 0


def about(true_bytes, rate):
    """Matches an estimate: exactly at rate 1, and otherwise within six standard deviations."""
    return pytest.approx(true_bytes, abs=0 if rate == 1 else 6 * (true_bytes * rate) ** 0.5)
