"""Stand-ins for Pyroscope and Cloud Profiler, on loopback.

They share no code with the product, refuse what the real servers are documented to refuse, and can
be told to fail, stall and throttle.
"""
import base64
import gzip
import json
import re
import threading
import time
from collections import Counter, namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pprof_file import Profile, fields_of, last, numbers_in
from support import MIB, TIME_LIMIT

Request = namedtuple("Request", "path headers body")
Upload = namedtuple("Upload", "labels profile kind")
# stores: the server keeps the profile all the same, as when only its answer is lost
Fault = namedtuple("Fault", "status body headers stores", defaults=["", {}, False])
STALL, HANG_UP = "stall", "hang up"  # in place of a status


class Refusal(Exception):
    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


def require(condition, message, status=400):
    if not condition:
        raise Refusal(message, status)


def checked_profile(data):
    """Decodes a profile as the strictest reader does: UTF-8 only, and ids of 1, 2, 3 in order."""
    top = fields_of(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
    require(top[6][:1] == [b""], "the first string is not empty")
    require(top[1], "no sample types")
    try:
        for string in top[6]:
            string.decode()
    except UnicodeDecodeError:
        raise Refusal("invalid utf8 string")
    for table in (3, 4, 5):
        ids = [last(fields_of(entry), 1) for entry in top[table]]
        require(ids == list(range(1, len(ids) + 1)), "ids are not in order")
    for sample in map(fields_of, top[2]):
        require(len(list(numbers_in(sample[2]))) == len(top[1]), "wrong number of values")
        keys = [last(fields_of(label), 1) for label in sample[3]]
        require(all(keys) and len(set(keys)) == len(keys), "a label name is empty or repeated")
    return Profile(data)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        store = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, text, headers, _ = store.answer(Request(self.path, self.headers, body))
        if status in (STALL, HANG_UP):
            store.closing.wait(TIME_LIMIT if status == STALL else 0)
            self.close_connection = True
            return
        store.wait_to_answer()
        self.send_response(status)
        for name, value in {"Content-Length": len(text.encode()), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Store(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, *faults, port=0, headers=()):
        """The first requests get `faults`, in order. Every request must carry `headers`."""
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.faults, self.required_headers = list(faults), dict(headers)
        self.outage = None  # a fault for every request, while it is set
        self.requests, self.uploads, self.refusals = [], [], []
        self.closing, self.lock = threading.Event(), threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def wait_to_answer(self):
        pass

    def answer(self, request):
        with self.lock:
            fault = self.faults.pop(0) if self.faults else self.outage
            try:
                if not fault or fault.stores:
                    for name, value in self.required_headers.items():
                        require(request.headers[name] == value, f"bad {name}", 401)
                    self.accept(request)
                return fault or Fault(200)
            except Refusal as refusal:
                self.refusals.append(str(refusal))
                return Fault(refusal.status, self.error_body(str(refusal)))
            finally:
                self.requests.append(request)

    def uploads_with(self, **labels):
        return [upload for upload in list(self.uploads)
                if all(upload.labels.get(key) == str(value) for key, value in labels.items())]

    def total(self, kind, leaf=None, **labels):
        return sum(upload.profile.total(kind, leaf) for upload in self.uploads_with(**labels)
                   if kind in upload.profile.types)


class Pyroscope(Store):
    """The Connect push API, with Pyroscope's default limits."""

    def __init__(self, *faults, segment_seconds=0, **options):
        """The real one answers only as it writes a segment, every 0.5 s."""
        super().__init__(*faults, **options)
        self.segment_seconds, self.segments = segment_seconds, Counter()
        self.moments, self.series, self.files = set(), set(), []

    def wait_to_answer(self):
        if self.segment_seconds:
            segment, passed = divmod(time.monotonic(), self.segment_seconds)
            with self.lock:
                self.segments[segment] += 1
            time.sleep(self.segment_seconds - passed)

    @staticmethod
    def error_body(message):
        return json.dumps({"code": "invalid_argument", "message": message})

    def accept(self, request):
        require(request.path.endswith("/push.v1.PusherService/Push"), "no such route", 404)
        require(request.headers["Content-Type"] == "application/proto", "bad type", 415)
        for series in map(fields_of, fields_of(request.body)[1]):
            pairs = [(last(pair, 1).decode(), (last(pair, 2) or b"").decode())
                     for pair in map(fields_of, series[1])]
            require(dict(pairs).get("__name__"), "no __name__")
            for sample in map(fields_of, series[2]):
                profile = self.check_profile(last(sample, 1), pairs)
                # In the end, one profile is kept for each set of labels and millisecond.
                if (moment := (frozenset(pairs), profile.time_ns // 10**6)) not in self.moments:
                    self.moments.add(moment)
                    self.files.append(last(sample, 1))
                    self.uploads.append(Upload(dict(pairs), profile, dict(pairs)["__name__"]))

    def check_profile(self, data, series_labels):
        size = len(gzip.decompress(data))
        require(size <= 4 * MIB, "the profile exceeds the size limit")
        require(size <= 2 * MIB, "push rate limit exceeded", 429)
        profile = checked_profile(data)
        require(len(profile.samples) <= 16000, "the profile exceeds the sample limit")
        require(-3600 < profile.time_ns / 1e9 - time.time() < 600,
                "profile timestamp is outside of the ingestion window")
        require(all(value >= 0 for sample in profile.samples for value in sample.values.values()),
                "a negative value")
        for labels in {(), *(tuple(sample.labels.items()) for sample in profile.samples)}:
            self.check_series(series_labels + [p for p in labels if isinstance(p[1], str)])
        return profile

    def check_series(self, pairs):
        require(len(pairs) <= 30, "too many label names")
        require(len(dict(pairs)) == len(pairs), "a repeated label name")
        for name, value in pairs:
            require(re.fullmatch("[a-zA-Z_][a-zA-Z0-9_]{0,1023}", name), f"bad label name {name}")
            require(len(value.encode()) <= 2048, "a label value is too long")
        self.series.add(frozenset(pairs))
        require(len(self.series) <= 5000, "too many active series", 429)


class CloudProfiler(Store):
    """profiles:createOffline of API v2."""

    @staticmethod
    def error_body(message):
        return json.dumps({"error": {"code": 400, "message": message}})

    def accept(self, request):
        route = re.fullmatch("/v2/projects/([^/]+)/profiles:createOffline", request.path)
        require(route, "no such route", 404)
        require(request.headers.get("Authorization", "").startswith("Bearer "), "no token", 401)
        require(request.headers["Content-Type"] == "application/json", "bad type", 415)
        body = json.loads(request.body)
        require(set(body) <= {"profileType", "deployment", "duration", "profileBytes", "labels"},
                "an unknown field")
        deployment = body["deployment"]
        require(deployment["projectId"] == route[1], "another project")
        require(re.fullmatch("[a-z][-a-z0-9:.]{4,61}[a-z0-9]", route[1]), "bad project")
        require(re.fullmatch("[a-z0-9]([-a-z0-9_.]{0,253}[a-z0-9])?", deployment["target"]),
                "bad target")
        pairs = [*deployment["labels"].items(), *body["labels"].items()]
        for name, value in pairs:
            require(re.fullmatch("[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name), "bad label name")
            require(len(value.encode()) <= 512, "a label value is too long")
        require(sum(len((name + value).encode()) for name, value in pairs) <= 1024,
                "labels too long")
        data = base64.b64decode(body["profileBytes"], validate=True)
        require(data[:2] == b"\x1f\x8b", "the profile is not gzip")
        profile = checked_profile(data)
        types = {"HEAP": "inuse_objects inuse_space", "HEAP_ALLOC": "alloc_objects alloc_space",
                 "CPU": "samples cpu", "WALL": "samples wall", "THREADS": "goroutine",
                 "CONTENTION": "contentions delay"}[body["profileType"]]
        require(profile.types == types.split(), "wrong sample types")
        if body["profileType"] not in ("HEAP", "THREADS"):
            require(re.fullmatch(r"\d+(\.\d{1,9})?s", body["duration"]), "bad duration")
        labels = deployment["labels"] | body["labels"] | {"target": deployment["target"]}
        self.uploads.append(Upload(labels, profile, body["profileType"]))
