"""Builds the workloads, and runs one process under one column."""
import contextlib
import functools
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import support

WORKLOADS = Path(__file__).resolve().parent / "workloads"
TIME_LIMIT = 900


class BenchError(Exception):
    """A run that went wrong. No figure is worth printing after one."""


@functools.cache
def workspace():
    """A folder in the build tree that lasts until the driver exits."""
    return tempfile.TemporaryDirectory(prefix="bench.", dir=support.BUILD)


@contextlib.contextmanager
def scratch(parent=None):
    with tempfile.TemporaryDirectory(dir=parent or workspace().name) as folder:
        yield Path(folder)


@functools.cache
def built(source, *flags):
    program = Path(workspace().name, Path(source).stem)
    support.run("g++" if source.endswith(".cc") else "gcc", "-O2", "-g", "-fomit-frame-pointer",
                "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-pthread", f"-I{support.ROOT}",
                f"-I{support.ROOT}/include", *flags, WORKLOADS / source, "-o", program)
    return program


@contextlib.contextmanager
def ledger_settings(column):
    """Gives a run a folder for its ledger file, and checks that it made one there."""
    if not column.ledger_parent:
        yield {}
        return
    with scratch(column.ledger_parent) as folder:
        os.utime(folder, (0, 0))
        yield {"HEAPTALLY_LEDGER": folder}
        if folder.stat().st_mtime == 0:
            raise BenchError(f"{column.name} made no ledger file")


@contextlib.contextmanager
def supervised(argv, env, folder):
    """Starts a process group that is killed at the time limit, or if the driver fails."""
    with open(folder / "stdout", "w") as stdout, open(folder / "stderr", "w") as stderr:
        process = subprocess.Popen(argv, env=env, cwd=folder, stdin=subprocess.DEVNULL,
                                   stdout=stdout, stderr=stderr, start_new_session=True)
    watchdog = threading.Timer(TIME_LIMIT, os.killpg, (process.pid, signal.SIGKILL))
    watchdog.start()
    try:
        yield process
    finally:
        watchdog.cancel()
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def execute(argv, column, folder, drive=None):
    """Runs a program in `folder`, and returns its times and the figures that it printed.

    `drive(process, folder)` runs meanwhile, and must make a server exit.
    """
    argv = [str(word) for word in (*column.wrapper, *argv)]
    with ledger_settings(column) as ledger:
        env = column.environment(**ledger)
        started = time.perf_counter_ns()
        with supervised(argv, env, folder) as process:
            if drive:
                drive(process, folder)
            _, status, usage = os.wait4(process.pid, 0)
            wall_ns = time.perf_counter_ns() - started
            process.returncode = os.waitstatus_to_exitcode(status)
        # A preload that fails, or a setting that is refused, is only a line on stderr.
        complaint = (folder / "stderr").read_text()
        if process.returncode or (complaint and not column.writes_to_stderr):
            raise BenchError(f"{' '.join(argv)} under {column.name} "
                             f"ended with status {process.returncode}\n{complaint}")
    printed = re.findall(r"^figure (\w+) (\S+)$", (folder / "stdout").read_text(), re.MULTILINE)
    return {"wall_ns": wall_ns, "cpu_ns": (usage.ru_utime + usage.ru_stime) * 1e9,
            **{name: float(value) for name, value in printed}}
