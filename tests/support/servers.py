"""Starts Debian's own servers for a test."""
import contextlib
import http.client
import os
import pwd
import signal
import socket
from pathlib import Path

from support import TIME_LIMIT, free_port, is_listening, run, started, wait_for


def children_of(pid):
    return {int(word) for word in run("pgrep", "--parent", pid, status=None).stdout.split()}


@contextlib.contextmanager
def serving(*argv, port, stop=signal.SIGTERM, **options):
    """Runs a server, which must end well on `stop`, with no word from heaptally."""
    log = Path("server.log")
    with log.open("w") as file, started(*argv, stdout=file, stderr=file, **options) as server:
        wait_for(lambda: server.poll() is not None or is_listening(port), "the server")
        assert server.poll() is None, log.read_text()
        server.port = port
        try:
            yield server
        finally:  # PostgreSQL's children are in sessions of their own, where no kill reaches them
            server.send_signal(stop)
        assert server.wait(TIME_LIMIT) == 0, log.read_text()
    assert "heaptally: " not in log.read_text()


def as_ordinary_user():
    """Options for subprocess. PostgreSQL refuses to run as root."""
    nobody = pwd.getpwnam("nobody")
    return {} if os.geteuid() else {"user": nobody.pw_uid, "group": nobody.pw_gid}


def redis_command(port, *settings):
    return ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
            "--enable-debug-command", "local", *settings]


@contextlib.contextmanager
def redis(**options):
    """Each of these gives the server's process, with its `port` and its `client` for that."""
    port = free_port()
    with serving(*redis_command(port), port=port, **options) as server:
        server.client = lambda *words: run("redis-cli", "-p", port, *words).stdout.strip()
        yield server


NGINX_SETTINGS = """
daemon off; pid nginx.pid; error_log stderr; worker_processes {workers}; {main}
events {{ worker_connections {connections}; }}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen 127.0.0.1:{port} reuseport; root .; {site} }}
}}
"""


def nginx_command(folder, port, site="", workers=1, connections=64, main=""):
    """Writes its settings, which a running nginx reads again on SIGHUP."""
    settings = folder / "nginx.conf"
    settings.write_text(NGINX_SETTINGS.format(port=port, site=site, workers=workers,
                                              connections=connections, main=main))
    return ["/usr/sbin/nginx", "-p", folder, "-c", settings, "-e", "stderr"]


@contextlib.contextmanager
def nginx(folder, site="", workers=1, **options):
    port = free_port()
    with serving(*nginx_command(folder, port, site, workers), port=port, **options) as master:
        master.client = lambda: contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", port, TIME_LIMIT))
        yield master


@contextlib.contextmanager
def memcached(**options):
    port = free_port()
    with serving("memcached", "-l", "127.0.0.1", "-p", port, "-u", "nobody", "-m", 256, port=port,
                 **options) as server:
        server.client = lambda: socket.create_connection(("127.0.0.1", port), TIME_LIMIT)
        yield server


@contextlib.contextmanager
def postgresql(folder, launcher=(), **options):
    """Its client gives the words that run one of its tools, such as psql, against it."""
    tools = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda p: float(p.parent.name))
    port, data = free_port(), folder / "data"
    as_owner = as_ordinary_user() | {"cwd": folder}
    if not data.exists():
        run(tools / "initdb", "--no-sync", "--no-locale", "-A", "trust", "-U", "tester", data,
            **as_owner)
    address = ["-h", "127.0.0.1", "-p", port]
    with serving(*launcher, tools / "postgres", "-D", data, *address, "-k", "", "-F", "-c",
                 "autovacuum=off", port=port, stop=signal.SIGINT, **as_owner, **options) as server:
        server.client = lambda tool, *words: [tools / tool, *words, *address, "-U", "tester",
                                              "postgres"]
        wait_for(lambda: run(tools / "pg_isready", *address, status=None).returncode == 0)
        yield server
