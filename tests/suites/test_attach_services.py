"""`why --attach` on other people's servers under load, each with a leak beside a full cache."""
import contextlib
import http.client
import itertools
import re
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import servers
from attaching import on_x86_64
from hazards import build_plugin
from support import PYTHON, TIME_LIMIT, environment, free_port, heaptally_json, started

pytestmark = [on_x86_64, pytest.mark.long]
CACHE_REQUESTS = 500  # replace a whole cache


def growing_under_load(server, request):
    """The names of what `why` finds growing. The caches are full before it attaches."""
    is_over = threading.Event()

    def load():
        while not is_over.wait(0.003):
            request()

    for _ in range(CACHE_REQUESTS + 10):
        request()
    with ThreadPoolExecutor() as threads:
        loading = threads.submit(load)
        try:
            answer = heaptally_json("why", server.pid, "--attach", "--seconds", 15)
        finally:
            is_over.set()
        loading.result()
    assert sum(finding["bytes"] for finding in answer["findings"]
               if finding["kind"] in ("steady", "unclear")) > 4e6, "the cache should show"
    print(answer)  # for a failure
    return [finding["name"] for finding in answer["findings"] if finding["kind"] == "growing"]


def getting(client, paths):
    def request():
        client.request("GET", next(paths))
        response = client.getresponse()
        assert response.status == 200 and response.read()
    return request


def test_redis_with_a_list_that_nobody_trims():
    numbers = itertools.count()
    with servers.redis() as server, socket.create_connection(("127.0.0.1", server.port)) as client:
        replies = client.makefile("rb")

        def request():
            for _ in range(4):
                key = next(numbers) % (4 * CACHE_REQUESTS)
                client.sendall(f"SET {key} {'x' * 4000}\r\nRPUSH log {'y' * 2000}\r\n".encode())
                assert replies.readline() == b"+OK\r\n" and replies.readline().startswith(b":")

        growing = growing_under_load(server, request)
    assert growing and all(re.match("lp|quicklist", name) for name in growing)


def with_planted_leak(folder):
    return environment(shutil.copy(build_plugin("attach/planted.c"), folder))


def test_nginx(public_folder):
    with servers.nginx(public_folder, "keepalive_requests 1000000; return 200 hello;", workers=2,
                       env=with_planted_leak(public_folder)) as master, master.client() as client:
        request = getting(client, itertools.repeat("/"))
        assert growing_under_load(master, request) == ["planted_leak"]


def test_postgresql(public_folder):
    with servers.postgresql(public_folder, env=with_planted_leak(public_folder)) as server, \
            started(*server.client("psql", "-At")) as client:
        def request():
            print("select count(*) from pg_class;", file=client.stdin, flush=True)
            assert int(client.stdout.readline()) > 0

        assert growing_under_load(server, request) == ["planted_leak"]


APPLICATION = f"""import functools
AUDIT = []

@functools.lru_cache({CACHE_REQUESTS})
def render(path):
    return path.encode().ljust(16000)

def audit(path):
    AUDIT.append(path.encode().ljust(8000))

def application(request, respond):
    audit(request["PATH_INFO"])
    respond("200 OK", [])
    return [render(request["PATH_INFO"])]
"""


def test_gunicorn():
    Path("shop.py").write_text(APPLICATION)
    port = free_port()
    with servers.serving(PYTHON, "-m", "gunicorn", "--bind", f"127.0.0.1:{port}", "--threads", 4,
                         "shop:application", port=port) as master, \
            contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, TIME_LIMIT)) as client:
        request = getting(client, (f"/{number}" for number in itertools.count()))
        assert [name.split()[0] for name in growing_under_load(master, request)] == ["audit"]
