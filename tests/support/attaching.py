"""Programs to attach to."""
import contextlib
import hashlib
import platform
import re
import signal
import subprocess
from pathlib import Path

import pytest
from hazards import build_plugin, next_line
from support import TIME_LIMIT, build_host, environment, started

on_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="attach needs x86-64")


@contextlib.contextmanager
def ready(*argv, **options):
    """Starts a program that says when it is ready."""
    with started(*argv, **options) as process:
        assert next_line(process.stdout) == "ready\n"
        yield process


def ask(process):
    """Sends it a line, and returns the one that it answers with."""
    print(file=process.stdin, flush=True)
    return next_line(process.stdout).strip()


@contextlib.contextmanager
def busy(mode="busy", allocator=""):
    """attach/busy.c, which must have noticed nothing by the end."""
    with ready(build_host("attach/busy.c"), build_plugin(), mode, env=environment(allocator),
               stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            if mode == "spinning":
                process.send_signal(signal.SIGTERM)
            assert process.communicate(timeout=TIME_LIMIT) == ("done\n", ""), process.returncode


def code_of(pid):
    """A digest of the C library's code, less the padding after it, in which a stub stays."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    digest = hashlib.sha256()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) r-xp .*/libc\.so", maps, re.M):
            memory.seek(int(start, 16))
            digest.update(memory.read(int(end, 16) - int(start, 16) - 1024))
    return digest.hexdigest()
