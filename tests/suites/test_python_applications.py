"""Leaks that were planted in applications on other people's frameworks, scanned under load.

A holder is right if it is its site's largest: libraries also keep things of their own there, such
as weak references and cached statements. With -rP, it prints each miss.
"""
import contextlib
import http.client
import subprocess
import threading
from pathlib import Path

import conda
import pytest
from python_holders import answers_in, findings_in, misses
from scans import lost_sites_by_check, lost_sites_by_valgrind
from suites import long
from support import HOSTS, free_port, heaptally, heaptally_json, is_listening, profiled, started
from support import environment, wait_for

PROGRAMS = Path(__file__).with_name("programs") / "python"
PACKAGES = "django fastapi uvicorn flask gunicorn pandas gevent".split()
APPLICATIONS = {
    "django_shop": "{source} {port}",
    "fastapi_shop": "-m uvicorn fastapi_shop:app --port {port} --log-level error",
    "flask_shop": "-m gunicorn flask_shop:app --bind 127.0.0.1:{port} --workers 2 --preload",
    "pandas_job": "{source} {port}",
    "gevent_shop": "{source} {port}",
}
PLANTINGS, SCANS = 400, 5
# Each read_csv takes a reference to a bytes object, `encoding_errors`, and never releases it.
TRULY_LOST = "TextReader_*cinit"
# PyO3 leaves behind up to three tables of 80 bytes, of which CPython made its own copies. At the
# trial's rate a sample of that size stands for 4,136 bytes.
PYO3_ROW, PYO3_MOST_BYTES = "<module> pydantic_core/__init__.py:", 3 * 4136

pytestmark = [long, pytest.mark.skipif(not conda.can_install(), reason="there is no micromamba")]


def get(port, path):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        assert response.read() and response.status == 200


@contextlib.contextmanager
def under_load(port):
    def load():
        while not done.is_set():
            get(port, "/work")
    done = threading.Event()
    clients = [threading.Thread(target=load) for _ in range(2)]
    for client in clients:
        client.start()
    try:
        yield
        assert all(client.is_alive() for client in clients)
    finally:
        done.set()
        for client in clients:
            client.join()


def trial(interpreter, name):
    """The number of cases, the misses, and the rows in which any scan found a loss."""
    port, source = free_port(), PROGRAMS / f"{name}.py"
    words = [word.format(source=source, port=port) for word in APPLICATIONS[name].split()]
    env = profiled(rate="4K") | {"PYTHONPATH": f"{PROGRAMS}:{HOSTS / 'python'}"}
    with started(interpreter, "-B", *words, env=env, stderr=subprocess.DEVNULL) as server:
        wait_for(lambda: is_listening(port), name)
        for _ in range(PLANTINGS):
            get(port, "/plant")
        with under_load(port):
            for scan in range(SCANS):
                heaptally("dump", "--all", "--holders", server.pid, "-o", f"{name}.{scan}.pb.gz")
    reports = [heaptally_json("holders", f"{name}.{scan}.pb.gz", "--ignore", TRULY_LOST)
               for scan in range(SCANS)]
    lost = {row["name"]: row["lost"] for report in reports for row in report["rows"]
            if row["lost"] > (PYO3_MOST_BYTES if row["name"].startswith(PYO3_ROW) else 0)}
    answers = answers_in(source)
    found = findings_in(f"{name}.0.pb.gz")
    print(f"{name}: under 90% in", misses(found, answers))
    return len(answers), misses(found, answers, by_largest=True), lost


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_planted_leaks_get_their_holders(version):
    interpreter = conda.installed(f"python={version}", *PACKAGES) / "python3"
    results = {name: trial(interpreter, name) for name in APPLICATIONS}
    for name, (count, missed, lost) in results.items():
        print(f"{name} on {version}: {count - len(missed)} of {count}; {missed=}; {lost=}")
    assert not any(lost for _, _, lost in results.values())
    assert (sum(len(missed) for _, missed, _ in results.values())
            <= 0.15 * sum(count for count, _, _ in results.values()))


@pytest.mark.parametrize("version, tables", [("3.11", 3), ("3.14", 2)])
def test_what_pydantic_loses_is_what_valgrind_says(version, tables):
    argv = (conda.installed(f"python={version}", *PACKAGES) / "python3", "-c",
            "import os, pydantic_core; os._exit(0)")
    sites = lost_sites_by_check(*argv, env=environment(HEAPTALLY_PYTHON=1))
    expected = lost_sites_by_valgrind(*argv, env=environment(PYTHONMALLOC="malloc"))
    assert sites == expected and sum(sites.values()) == tables
