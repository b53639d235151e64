"""Starts `heaptally serve` and `heaptally push`, and talks to them."""
import contextlib
import gzip
import http.client
import itertools
import re
import signal
from collections import Counter, namedtuple
from pathlib import Path

from pprof_file import Profile
from pprof_oracle import pprof
from support import COMMAND, MIB, TIME_LIMIT, environment, run, started, wait_for

Reply = namedtuple("Reply", "status headers body")
LOG_NUMBERS = itertools.count()


def agent_environment(**variables):
    """With no proxy or credentials of the user's, and with all files in the scratch folder."""
    env = {key: value for key, value in environment().items()
           if not key.lower().endswith("_proxy") and not key.startswith("PYROSCOPE_")}
    return env | {"XDG_STATE_HOME": str(Path("state").resolve()),
                  "PPROF_TMPDIR": str(Path("pprof").resolve()), **variables}


class Agent:
    def __init__(self, process, log_path):
        self.process, self.log_path = process, log_path

    def log(self):
        return self.log_path.read_text()

    def wait_to_say(self, pattern):
        def said():
            has_ended = self.process.poll() is not None
            match = re.search(pattern, self.log())
            assert match or not has_ended, self.log()
            return match
        return wait_for(said, f"the agent to say {pattern}")

    def end(self, status=0, number=None):
        if number:
            self.process.send_signal(number)
        assert self.process.wait(TIME_LIMIT) == status, self.log()

    def stop(self, status=0):
        self.end(status, signal.SIGTERM)

    @property
    def port(self):
        return int(self.wait_to_say(r"serving at http://127\.0\.0\.1:(\d+)/")[1])

    def ask(self, path, method="GET", body=None, **headers):
        """Sends a request, and returns the connection that awaits the reply."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIME_LIMIT)
        connection.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
        return connection

    def get(self, *request, **headers):
        return reply_on(self.ask(*request, **headers))

    def profile(self, name="heap"):
        reply = self.get(f"/debug/pprof/{name}")
        assert reply.status == 200, reply.body
        return Profile(reply.body)

    def pprof(self, name, *flags, login=""):
        url = f"http://{login}127.0.0.1:{self.port}/debug/pprof/{name}"
        return pprof("-top", "-unit=B", "-nodefraction=0", *flags, url, env=agent_environment())


class Scraper:
    """Subtracts each scrape from the next as Grafana Alloy does: by addresses and labels."""

    def __init__(self, server):
        self.server, self.shown, self.allocated = server, {}, Counter()

    def scrape(self):
        reply = self.server.get("/debug/pprof/allocs")
        assert reply.status == 200, reply.body
        assert len(gzip.decompress(reply.body)) < 2 * MIB  # Pyroscope's burst
        profile = Profile(reply.body)
        rows = {(*s.addresses, *sorted(s.labels.items())): s for s in profile.samples}
        assert len(rows) == len(profile.samples) <= 16_000
        assert all(key in rows for key, value in self.shown.items() if value)
        for key, sample in rows.items():
            increase = sample.values["alloc_space"] - self.shown.get(key, 0)
            assert increase >= 0
            self.allocated[sample.stack[0]] += increase
            self.shown[key] = sample.values["alloc_space"]
        return profile


def reply_on(connection):
    with contextlib.closing(connection):
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())


@contextlib.contextmanager
def agent(*arguments, env=None, **options):
    log_path = Path(f"agent.{next(LOG_NUMBERS)}.log").resolve()
    with open(log_path, "w") as log:
        with started(COMMAND, *arguments, env=env or agent_environment(), stderr=log,
                     **options) as process:
            yield Agent(process, log_path)


def serving(source, *flags):
    return agent("serve", source, "--listen", "127.0.0.1:0", *flags)


def pushing(source, store, *flags, **options):
    return agent("push", source, "--to", store.url, "--service", "shop", "--interval", "50ms",
                 *flags, **options)


def push_once(source, store, *flags, status=0, **variables):
    """Returns what the command said."""
    return run(COMMAND, "push", source, "--once", "--to", store.url, "--service", "shop", *flags,
               status=status, env=agent_environment(**variables)).stderr
