"""Preload, signal twice, diff: on Debian's own redis and Python."""
import re

import servers
from support import MIB, PYTHON, dump_by_signal, heaptally_json, profiled, run, started


def growth_under(before, after, focus):
    return heaptally_json("diff", before, after, "--focus", focus)["total"]


def test_the_diff_names_the_code_that_holds_new_redis_keys():
    keys, value_bytes = 60000, 1000
    with servers.redis(env=profiled(rate="64k", seed=1)) as server:
        before = dump_by_signal(server.pid)
        run("redis-benchmark", "-p", server.port, "-q", "-t", "set", "-n", keys, "-r", 10**9,
            "-d", value_bytes, "-P", 16)
        after = dump_by_signal(server.pid)
        used = int(re.search(r"used_memory:(\d+)", server.client("info", "memory"))[1])

    diff = heaptally_json("diff", before, after)
    first = diff["rows"][0]
    assert first["name"] == "createStringObject" and first["significant"]
    # About 900 samples: a standard error of 3.3%, and five of them are allowed.
    assert 0.83 < first["delta"] / (keys * value_bytes) < 1.17
    assert growth_under(before, after, "^setCommand$")["low"] > 0  # the keys, and their entries
    # Redis counts whole size classes, which add up to a quarter.
    assert 0.83 / 1.25 < diff["total"]["after"] / used < 1.17


PYTHON_HOST = """
import json
document = json.dumps([f"{number:01000}" for number in range(1000)])
input("ready\\n")
kept = [json.loads(document) for _ in range(100)]
input("loaded\\n")
"""


def test_the_diff_names_the_code_that_holds_new_python_strings():
    env = profiled(rate="64k", seed=1) | {"PYTHONMALLOC": "malloc"}
    with started(PYTHON, "-uc", PYTHON_HOST, env=env) as host:
        assert host.stdout.readline() == "ready\n"
        before = dump_by_signal(host.pid)
        print(file=host.stdin, flush=True)
        assert host.stdout.readline() == "loaded\n"
        after = dump_by_signal(host.pid)

    first = heaptally_json("diff", before, after)["rows"][0]
    assert first["name"] == "<listcomp> <string>:5" and first["significant"]
    assert 0.85 < first["delta"] / (100 * MIB) < 1.15
    assert growth_under(before, after, "<module> <string>:5")["delta"] >= first["delta"]
