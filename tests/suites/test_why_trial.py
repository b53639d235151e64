"""`why` on troubles that were planted around other people's libraries and servers, and on healthy
ones under load. Each is asked once, with no flag. With -s, it prints each answer."""
import contextlib
import json
import os
import re
import shutil
import socket
import threading
import time
from pathlib import Path

import conda
import pytest
import servers
from suites import long
from support import BUILD, build_host, environment, exclusively, free_port, heaptally
from support import heaptally_json, profiled, run, started

PROGRAMS = Path(__file__).with_name("programs") / "why"
PACKAGES = "django flask gunicorn lxml pandas sqlalchemy".split()
AGE_SECONDS = {"python": 20}
TROUBLES = {"lost", "growing", "fragmented"}

pytestmark = long

# The kinds that are right, and a pattern for the function that is to blame.
PLANTED = {
    "c sqlite": ("growing lost", "find_orders"),
    "c libxml2": ("lost", "import_feed"),
    "c jansson": ("lost", "answer_request"),
    "c zlib": ("lost", "compress_reply"),
    "c openssl": ("lost", "sign_tokens"),
    "redis keys": ("growing", "."),
    "redis deletions": ("fragmented", "."),
    "c++ re2": ("growing", "route"),
    "c++ yaml": ("lost", "start_job"),
    "c++ pugixml": ("growing", "record_readings"),
    "c++ keywords": ("fragmented", "keep_keyword"),
    "rust sessions": ("growing", "remember_session"),
    "rust peers": ("lost", "pair_peers"),
    "rust backlog": ("growing", "queue_event"),
    "python gunicorn": ("growing", "take_order"),
    "python sqlalchemy": ("growing", "log_events"),
    "python django": ("growing", "show_page"),
    "python lxml": ("growing", "parse_invoice"),
    "python logging": ("growing", "handle_job"),
    "python asyncio": ("growing", "await_reply"),
}
HEALTHY = ["c sqlite", "c jansson", "redis bounded", "memcached bounded", "c++ re2", "c++ yaml",
           "rust sessions", "python gunicorn", "python sqlalchemy", "python django"]


def python():
    return os.environ.get("TRIAL_PYTHON") or conda.installed("python=3.12", *PACKAGES) / "python"


def rust_program():
    folder = BUILD / "why-rust"
    with exclusively(folder.with_suffix(".lock")):
        shutil.copytree(PROGRAMS / "rust", folder, dirs_exist_ok=True)
        run("cargo", "build", "--release", "--quiet", cwd=folder, timeout=600)
    return folder / "target/release/services"


def words_for(language, name):
    if language == "c":
        return [build_host(PROGRAMS / "services.c", "-g", "-I/usr/include/libxml2", "-lsqlite3",
                           "-lxml2", "-ljansson", "-lz", "-lcrypto"), name]
    if language == "c++":
        return [build_host(PROGRAMS / "services.cc", "-g", "-lre2", "-lyaml-cpp", "-lpugixml"),
                name]
    if language == "rust":
        return [rust_program(), name]
    if name == "gunicorn":
        return [python(), "-m", "gunicorn", "--pythonpath", PROGRAMS, "services:shop()", "-w", 2,
                "-b", f"127.0.0.1:{free_port()}"]
    return [python(), PROGRAMS / "services.py", name]


@contextlib.contextmanager
def sending(port, lines_for):
    """Sends a server some commands every 10 ms."""
    done = threading.Event()

    def send(connection):
        for number in range(10**9):
            connection.sendall(lines_for(number).encode())
            connection.recv(1 << 20)
            if done.wait(0.01):
                return

    with socket.create_connection(("127.0.0.1", port)) as connection:
        thread = threading.Thread(target=send, args=[connection])
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


@contextlib.contextmanager
def running(case, is_healthy):
    language, name = case.split()
    env = profiled() | ({"HEALTHY": "1"} if is_healthy else {}) | {"PYTHONDONTWRITEBYTECODE": "1"}
    if language == "redis":
        keys = 3000 if name != "keys" else 10**9
        with servers.redis(env=env) as server:
            if name == "deletions":
                server.client("debug", "populate", 600000, "old", 200)
                server.client("eval", "for i = 0, 599999 do if i % 12 > 0 then "
                                      "redis.call('del', 'old:' .. i) end end", 0)
            with sending(server.port, lambda n: "".join(
                    f"set k{(n * 50 + i) % keys} {'v' * 1000}\r\n" for i in range(50))):
                yield server
    elif language == "memcached":
        with servers.memcached(env=env) as server, sending(server.port, lambda n: "".join(
                f"set k{(n * 50 + i) % 3000} 0 0 1000\r\n{'v' * 1000}\r\n" for i in range(50))):
            yield server
    else:
        mode = ["healthy"] if is_healthy and language != "python" else []
        with started(*words_for(language, name), *mode, env=env) as process:
            yield process


def answer_for(case, is_healthy=False):
    with running(case, is_healthy) as process:
        time.sleep(AGE_SECONDS.get(case.split()[0], 10))
        answer = heaptally_json("why", process.pid)
    print(case, answer["summary"], *(
        [finding[key] for key in ("kind", "bytes", "name", "line", "library_call", "holding")]
        for finding in answer["findings"]), *answer["notes"], *answer["warnings"], sep="\n  ")
    return answer


def is_blamed(finding, pattern):
    """A function that was inlined shows as what its caller called."""
    return re.search(pattern, f"{finding['name']} {finding['library_call']}")


@pytest.mark.parametrize("case", PLANTED)
def test_the_first_finding_is_the_planted_trouble(case):
    kinds, pattern = PLANTED[case]
    first = answer_for(case)["findings"][0]
    assert first["kind"] in kinds.split() and is_blamed(first, pattern)


def test_a_batch_job_is_answered_with_its_peak():
    heaptally("why", "--json", "-o", "why.json", "--", *words_for("python", "pandas"),
              env=environment(PYTHONDONTWRITEBYTECODE="1"))
    assert is_blamed(json.loads(Path("why.json").read_text())["findings"][0], "pair_orders")


@pytest.mark.parametrize("case", HEALTHY)
def test_a_healthy_one_has_no_trouble(case):
    assert not TROUBLES & {finding["kind"] for finding in answer_for(case, True)["findings"]}
