"""Starts and queries real profile stores, with their calls to the outside turned off.

They listen on their usual ports, so a test must first enter `private_network`.
"""
import base64
import contextlib
import ctypes
import http.client
import json
import os
import shutil
import time
from datetime import datetime
from pathlib import Path
from urllib.parse import urlencode

import pytest

from agents import agent_environment, reply_on
from pprof_builder import message
from pprof_file import Profile
from support import TIME_LIMIT, run, started, wait_for

CLONE_NEWNET = 0x40000000
UNITS = {"alloc_space": "bytes", "inuse_space": "bytes", "alloc_objects": "count"}


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)),
                              reason="the store or scraper is not on the PATH")


@contextlib.contextmanager
def private_network():
    """Meanwhile this thread, and all that it starts, has a loopback of its own and nothing else."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as before:
        if libc.unshare(CLONE_NEWNET) != 0:
            pytest.skip(f"no network namespace: {os.strerror(ctypes.get_errno())}")
        try:
            run("ip", "link", "set", "lo", "up")
            yield
        finally:
            assert libc.setns(before.fileno(), CLONE_NEWNET) == 0


def ask(port, path, body=None, content_type="application/json"):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIME_LIMIT)
    connection.request("POST" if body else "GET", path, body, {"Content-Type": content_type})
    return reply_on(connection)


def answer(*request):
    reply = ask(*request)
    assert reply.status == 200, reply.body
    return reply.body


def stamp(seconds):
    return time.strftime("%FT%TZ", time.gmtime(seconds))


class Server:
    """Keeps its data in the scratch folder, so a second `running` is a restart."""
    argv, port, ready_path = [], 0, ""

    def __init__(self):
        self.log_path = Path(f"{self.argv[0]}.log")
        self.since_ms = int(time.time() * 1000)

    def is_ready(self, process):
        assert process.poll() is None, self.log_path.read_text()
        time.sleep(0.2)
        with contextlib.suppress(OSError):
            return ask(self.port, self.ready_path).status == 200

    @contextlib.contextmanager
    def running(self):
        with self.log_path.open("a") as log, started(*self.argv, stdout=log, stderr=log,
                                                     env=agent_environment()) as process:
            wait_for(lambda: self.is_ready(process), self.argv[0])
            yield self
            process.terminate()
            process.wait(TIME_LIMIT)


class RealPyroscope(Server):
    """With its default limits."""
    url, port, ready_path = "http://127.0.0.1:4040", 4040, "/ready"
    argv = ["pyroscope", "-usage-stats.enabled=false", "-self-profiling.disable-push",
            *(f"-{name}=127.0.0.1" for name in """
              server.http-listen-address server.grpc-listen-address memberlist.bind-addr
              memberlist.advertise-addr ingester.lifecycler.addr segment-writer.lifecycler.addr
              query-frontend.instance-addr distributor.ring.instance-addr
              compactor.ring.instance-addr overrides-exporter.ring.instance-addr
              query-scheduler.ring.instance-addr store-gateway.sharding-ring.instance-addr
              """.split()),
            *(f"-{part}.min-ready-duration=0s" for part in ("ingester", "metastore",
                                                            "segment-writer"))]

    def __init__(self, storage="v2"):
        """By default it has both, and reads only v1 for minutes after an empty answer."""
        super().__init__()
        self.argv = [*self.argv, f"-architecture.storage={storage}"]
        if storage == "v1":
            self.argv += ["-write-path=ingester", "-enable-query-backend=false"]

    def kinds(self):
        """The names of the kinds of profile that have something under the service's name."""
        request = {"matchers": ['{service_name="shop"}'], "name": "__name__",
                   "start": self.since_ms - 60_000, "end": int(time.time() * 1000) + 1000}
        return set(json.loads(self.query("LabelValues", json.dumps(request))).get("names", []))

    def query(self, method, *body):
        return answer(self.port, f"/querier.v1.QuerierService/{method}", *body)

    def selection(self, kind, labels):
        labels = {"service_name": "shop"} | labels  # without it, only compacted blocks are searched
        selector = ",".join(f'{key}="{value}"' for key, value in labels.items())
        return {"profileTypeID": f"memory:{kind}:{UNITS[kind]}:space:bytes",
                "labelSelector": f"{{{selector}}}",
                "start": self.since_ms, "end": int(time.time() * 1000) + 1000}

    def merged(self, kind, **labels):
        """The sum of all the profiles that it has."""
        request = message(*(value.encode() if isinstance(value, str) else value
                            for value in self.selection(kind, labels).values()))
        return Profile(self.query("SelectMergeProfile", request, "application/proto"))

    def series(self, kind, *keys, **labels):
        """For each tuple of values of `keys`, the total of each second that has a profile."""
        request = self.selection(kind, labels) | {"groupBy": keys, "step": 1}
        found = {}
        for series in json.loads(self.query("SelectSeries", json.dumps(request))).get("series", []):
            values = {pair["name"]: pair["value"] for pair in series.get("labels", [])}
            found[tuple(map(values.get, keys))] = [p.get("value", 0) for p in series["points"]]
        return found


class RealParca(Server):
    port, ready_path = 7070, "/api/profiles/types"
    argv = ["parca", "--config-path=parca.yaml", "--http-address=127.0.0.1:7070",
            "--debuginfod-upstream-servers=", "--enable-persistence", "--storage-enable-wal",
            "--storage-path=parca-data"]

    def get(self, path, **parameters):
        return json.loads(answer(self.port, f"/api/profiles/{path}?{urlencode(parameters)}"))

    def selector(self, kind, **labels):
        pairs = ",".join(f'{key}="{value}"' for key, value in labels.items())
        return f"memory:{kind}:{UNITS[kind]}:space:bytes{{{pairs}}}"

    def moments(self):
        """The seconds in which it has scraped, oldest first."""
        reply = ask(self.port, "/api/profiles/query_range?" + urlencode({
            "query": self.selector("inuse_space"), "step": "1s",
            "start": stamp(self.since_ms / 1000), "end": stamp(time.time() + 1)}))
        if reply.headers["Content-Type"] != "application/json":  # with no data it sends its page
            return []
        return sorted({int(datetime.fromisoformat(sample["timestamp"]).timestamp())
                       for series in json.loads(reply.body)["series"]
                       for sample in series["samples"]})

    def profile(self, moment, kind, **labels):
        reply = self.get("query", mode="MODE_MERGE", reportType="REPORT_TYPE_PPROF", **{
            "merge.query": self.selector(kind, **labels),
            "merge.start": stamp(moment - 1), "merge.end": stamp(moment + 2)})
        return Profile(base64.b64decode(reply["pprof"]))


class RealAlloy(Server):
    port, ready_path = 12345, "/-/ready"
    argv = ["alloy", "run", "--disable-reporting", "--server.http.listen-addr=127.0.0.1:12345",
            "--storage.path=alloy-data", "config.alloy"]
