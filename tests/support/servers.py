"""Starts Debian's own servers for a test."""
import contextlib
import os
import pwd
import signal
from pathlib import Path

from support import TIME_LIMIT, is_listening, run, started, wait_for


def children_of(pid):
    return {int(word) for word in run("pgrep", "--parent", pid, status=None).stdout.split()}


@contextlib.contextmanager
def serving(*argv, port, stop=signal.SIGTERM, **options):
    """Runs a server, which must end well on `stop`, with no word from heaptally."""
    log = Path("server.log")
    with log.open("w") as file, started(*argv, stdout=file, stderr=file, **options) as server:
        wait_for(lambda: server.poll() is not None or is_listening(port), "the server")
        assert server.poll() is None, log.read_text()
        yield server
        server.send_signal(stop)
        assert server.wait(TIME_LIMIT) == 0, log.read_text()
    assert "heaptally: " not in log.read_text()


def as_ordinary_user():
    """Options for subprocess. PostgreSQL refuses to run as root."""
    nobody = pwd.getpwnam("nobody")
    return {} if os.geteuid() else {"user": nobody.pw_uid, "group": nobody.pw_gid}
