"""`serve` and `push` with --profiles."""
import concurrent.futures
import re
from pathlib import Path

import pytest

from agents import agent, agent_environment, push_once, pushing, serving
from pprof_oracle import pprof
from profile_stores import CloudProfiler, Pyroscope, checked_profile
from recording import need_perf_events, perf_refusal
from support import build_host, profiled, refusal, started, wait_for

PATHS = {"profile": ("cpu", "compute"), "wall": ("wall", "sleep_long"),
         "goroutine": ("threads", "idle"), "mutex": ("contention", "want_mutex"),
         "block": ("contention", "want_mutex")}
FOR_EVER = 100000


@pytest.fixture
def host():
    with started(build_host("time/known_waits.c"), FOR_EVER, env=profiled(labels="zone=a")) as host:
        wait_for(lambda: len(list(Path(f"/proc/{host.pid}/task").iterdir())) >= 5, "its threads")
        yield host


def test_a_kind_that_is_off_says_how_to_turn_it_on(host):
    with serving(host.pid) as server:
        for path, (kind, _) in PATHS.items():
            reply = server.get(f"/debug/pprof/{path}")
            assert reply.status == 404 and f"--profiles {kind}".encode() in reply.body
        assert b"goroutine" not in server.get("/debug/pprof/").body
    assert "cpu, wall" in refusal("serve", host.pid, "--profiles", "cpu,disk")
    assert "--serve" in refusal("run", "--profiles", "cpu", "--", "true")


def test_pprof_fetches_each_path(host):
    def fetch(path):
        url = f"http://127.0.0.1:{server.port}/debug/pprof/{path}"
        seconds = [] if path == "goroutine" else ["-seconds=2"]
        return pprof("-top", "-nodefraction=0", *seconds, url, env=agent_environment())

    paths = [path for path in PATHS if path != "profile" or not perf_refusal()]
    with serving(host.pid, "--profiles", "CPU, wall,threads,contention") as server:
        with concurrent.futures.ThreadPoolExecutor() as pool:
            for path, text in zip(paths, pool.map(fetch, paths)):
                assert re.search(rf" {PATHS[path][1]}$", text, re.MULTILINE), text
        assert server.profile("heap").types[-1] == "inuse_space"
        assert b"goroutine" in server.get("/debug/pprof/").body
        assert server.get("/debug/pprof/profile?seconds=0").status == 400
        assert server.get("/debug/pprof/goroutine?pid=4194304").status == 404
        assert server.get("/debug/pprof/wall", Sec_Fetch_Site="cross-site").status == 403
        waiting = server.ask("/debug/pprof/wall?seconds=3000")
        server.stop()
        waiting.close()
    need_perf_events()


def test_a_scraper_gets_contention_at_once_with_totals_that_never_fall(host):
    def scrape():
        reply = server.get("/debug/pprof/mutex")
        assert reply.headers["Content-Type"] == "application/octet-stream", reply.body
        profile = checked_profile(reply.body)
        assert (profile.types, profile.duration_ns) == (["contentions", "delay"], 0)
        return {(tuple(sample.addresses), frozenset(sample.labels.items())): sample.values["delay"]
                for sample in profile.samples}

    with serving(host.pid, "--profiles", "contention,threads") as server:
        first = wait_for(scrape, "a wait")
        wait_for(lambda: sum(scrape().values()) > sum(first.values()), "more waits")
        later = scrape()
        threads = checked_profile(server.get("/debug/pprof/goroutine").body)
    assert all(later[row] >= delay for row, delay in first.items())
    assert threads.duration_ns == 0 and threads.total("goroutine", zone="a", under="idle") == 1


def test_run_serves_the_time_of_a_whole_service():
    need_perf_events()
    script = f"{build_host('time/known_waits.c')} {FOR_EVER}; true"
    with agent("run", "--serve", "127.0.0.1:0", "--all", "--profiles", "cpu", "--no-at-exit", "--",
               "sh", "-c", script) as server:
        def computed():
            reply = server.get("/debug/pprof/profile?seconds=1")
            return reply.status == 200 and checked_profile(reply.body).total(
                "cpu", under="compute", program="known_waits")

        wait_for(computed, "a sample of the worker")


def test_push_sends_the_kinds_in_turn(host):
    need_perf_events()
    wanted = {"process_cpu": ("cpu", "compute"), "wall": ("wall", "sleep_long"),
              "goroutine": ("goroutine", "idle"), "mutex": ("delay", "want_mutex")}

    def has_each():
        return all(any(upload.profile.total(kind, under=function, zone="a")
                       for upload in store.uploads_with(__name__=name, pid=host.pid))
                   for name, (kind, function) in wanted.items())

    with Pyroscope() as store:
        with pushing(host.pid, store, "--profiles", "all", "--interval", "300ms") as pusher:
            wait_for(has_each, "a profile of each kind")
            pusher.stop()
    names = [upload.kind for upload in store.uploads]
    assert [name for name in names if name != "memory"][:4] == list(wanted)
    assert "memory" in names and not store.refusals


def test_cloud_profiler_gets_its_own_types(host):
    need_perf_events()
    Path("token").write_text("secret")
    with CloudProfiler() as store:
        push_once(host.pid, store, "--protocol", "cloud-profiler", "--project", "my-project",
                  "--token-file", "token", "--profiles", "all", "--interval", "200ms")
    assert [upload.kind for upload in store.uploads] == [
        "CPU", "WALL", "THREADS", "CONTENTION", "HEAP", "HEAP_ALLOC"]
    assert store.uploads[2].profile.total("goroutine", under="idle") == 1
