"""Records time, and judges the result."""
import contextlib
import functools
import math
import signal
import tempfile
from pathlib import Path

import pytest

from agents import agent
from pprof_file import Profile
from support import heaptally

MS = 1_000_000


@functools.cache
def perf_refusal():
    with tempfile.TemporaryDirectory() as folder:
        done = heaptally("record", "-o", Path(folder, "probe"), "--", "true", status=None)
    return done.stderr.strip() if "refuses perf events" in done.stderr else None


def need_perf_events():
    if perf_refusal():
        pytest.skip(f"no CPU samples were tested: {perf_refusal()}")


@contextlib.contextmanager
def recording(pid, kind, *flags, path="time.pb.gz"):
    """Records a process while the block runs, and ends that with Ctrl-C."""
    with agent("record", "--kind", kind, pid, "-o", path, *flags) as recorder:
        recorder.wait_to_say("recording process")
        yield recorder
        recorder.end(number=signal.SIGINT)


def record_command(kind, *words, **options):
    """The profile of a command, and what the command printed."""
    done = heaptally("record", "--kind", kind, "-o", "time.pb.gz", *words, **options)
    return Profile("time.pb.gz"), done.stdout


def is_within_sampling_error(measured, truth, period):
    """Five standard errors of a Poisson count. Regular samples vary less than that."""
    return abs(measured - truth) <= 5 * math.sqrt(truth * period) + 2 * period


def whole_share(profile):
    """Of the samples that have a stack."""
    stacks = [sample for sample in profile.samples
              if sample.stack[0] not in ("[running]", "[runnable]", "[kernel]")]
    counts = [(sample.values[profile.types[0]], sample.stack[-1] != "[cut]") for sample in stacks]
    return sum(count for count, is_whole in counts if is_whole) / sum(count for count, _ in counts)


def cpu_time_ns(pid):
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))
