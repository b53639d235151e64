"""What real stores and scrapers end up with equals what the processes allocated.

Each test runs where its programs are on the PATH. The scrapers get the manual's configurations.
"""
import contextlib
import json
import shutil
import time
from collections import Counter
from pathlib import Path

import pytest

from agents import agent, agent_environment, push_once
from manual_pages import code_block
from pprof_file import Profile
from puppet import dumped, puppet
from real_stores import RealAlloy, RealParca, RealPyroscope, needs, private_network
from support import build_host, heaptally, profiled, run, started, wait_for

PROCESSES = 200
COLLECTOR = "otelcol-contrib" if shutil.which("otelcol-contrib") else "otelcol"


@pytest.fixture(autouse=True)
def network():
    with private_network():
        Path("token").write_text("a token")
        Path("ledgers").mkdir()
        yield


@pytest.fixture
def fleet():
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(puppet(ledger="ledgers")) for _ in range(PROCESSES)]


def work(fleet):
    """Each process allocates amounts of its own, some of them under a label."""
    for number, process in enumerate(fleet, 1):
        for order in (["first", 3, number], ["churn", 10, 100 + number], ["free_first", 1],
                      ["label"], ["second", 1, 1000 + number], ["unlabel"]):
            process.do(*order)


def truth():
    heaptally("dump", "--all", "ledgers", "-o", "truth.pb.gz")
    return Profile("truth.pb.gz")


def by_stack(profile, kind, before=None):
    """Stores write a frame that has no name in ways of their own, so those are left out."""
    totals = Counter()
    for sample in profile.samples:
        names = tuple(name for name in sample.stack if name and "+0x" not in name)
        totals[names] += next(value for key, value in sample.values.items() if kind in key)
    return +totals - by_stack(before, kind) if before else +totals


def configure(file, heading, language):
    text = code_block("continuous.md", heading, language)
    Path(file).write_text(text.replace("/etc/heaptally/token", str(Path("token").resolve())))


@contextlib.contextmanager
def serving(*source):
    with agent("serve", *source, "--token-file", "token") as server:
        assert server.port == 6060
        yield server
        server.stop()


def eventually(condition, what):
    return wait_for(lambda: time.sleep(1) or condition(), what)


@needs("pyroscope")
@pytest.mark.parametrize("storage", ["v1", "v2"])
def test_pushes_to_pyroscope_add_up_across_restarts_of_both(fleet, storage):
    store = RealPyroscope(storage)

    def pushing():
        return agent("push", "ledgers", "--to", store.url, "--service", "shop", "--version", "1.2",
                     "--label", "zone=a", "--interval", "5s")

    def wait_for_all():
        total = truth().total("alloc_space")
        eventually(lambda: sum(map(sum, store.series("alloc_space").values())) >= total, "pushes")

    with contextlib.ExitStack() as first_life:
        first_life.enter_context(store.running())
        with pushing() as pusher:
            work(fleet)
            wait_for_all()
            first_life.close()
            work(fleet)
            pusher.wait_to_say("onnect")
            with store.running():
                wait_for_all()
                pusher.stop()
    work(fleet)
    with store.running(), pushing() as pusher:
        wait_for_all()
        ours = truth()
        for kind in "alloc_space", "alloc_objects":
            assert by_stack(store.merged(kind, version="1.2", zone="a"),
                            kind) == by_stack(ours, kind)
        allocated, live = (store.series(kind, "pid", "tenant", program="puppet")
                           for kind in ("alloc_space", "inuse_space"))
        assert len(live) == 2 * PROCESSES
        for process in fleet:
            own = dumped(process.pid)
            for tenant in None, "acme":
                key = (str(process.pid), tenant)
                assert sum(allocated[key]) == own.total("alloc_space", tenant=tenant)
                assert live[key][-1] == own.total("inuse_space", tenant=tenant)
        pusher.stop()


@needs("pyroscope")
def test_pyroscope_takes_a_push_of_many_deep_stacks():
    with puppet(memory="256M", depth=256) as process, RealPyroscope().running() as store:
        process.do("deep_stacks", 20_000, 10)
        push_once(process.pid, store)
        live = eventually(lambda: store.series("inuse_space"), "the push")
        assert live == {(): [dumped(process.pid).total()]}


@needs("pyroscope")
def test_pyroscope_takes_recordings_of_time():
    with started(build_host("leaks_steadily.c"), 1, env=profiled()) as spinner:
        with RealPyroscope().running() as store:
            push_once(spinner.pid, store, "--profiles", "cpu,wall,threads", "--interval", "2s")
            assert store.kinds() == {"memory", "process_cpu", "wall", "goroutine"}


@needs("pyroscope", "alloy")
def test_what_alloy_sends_to_pyroscope_adds_up_across_restarts(fleet):
    """Alloy drops its first scrape, so what was allocated before that is in no total."""
    configure("config.alloy", "Grafana Alloy", "alloy")
    store, source = RealPyroscope(), ["--all", "ledgers"]

    def work_and_wait():
        work(fleet)
        total = truth().total("alloc_space") - before.total("alloc_space")
        eventually(lambda: sum(store.series("alloc_space").get((), [])) >= total, "a scrape")

    with contextlib.ExitStack() as store_life, contextlib.ExitStack() as agent_life:
        store_life.enter_context(store.running())
        agent_life.enter_context(serving(*source))
        work(fleet)
        before = truth()
        with RealAlloy().running():
            eventually(lambda: store.series("inuse_space"), "the first scrapes")
            work_and_wait()
            store_life.close()
            store_life.enter_context(store.running())
            work_and_wait()
            agent_life.close()
            agent_life.enter_context(serving(*source))
            work_and_wait()
        ours = truth()
        assert by_stack(store.merged("alloc_space", program="puppet"),
                        "alloc_space") == by_stack(ours, "alloc_space", before)
        live = store.series("inuse_space", "tenant")
        assert {tenant: totals[-1] for (tenant,), totals in live.items()} == {
            tenant: ours.total(tenant=tenant) for tenant in (None, "acme")}


@needs("pyroscope", "alloy")
def test_pyroscope_takes_a_scrape_of_many_deep_stacks():
    configure("config.alloy", "Grafana Alloy", "alloy")
    with puppet(memory="256M", depth=256) as process, RealPyroscope().running() as store:
        process.do("deep_stacks", 12_000, 10)
        with serving(process.pid), RealAlloy().running():
            live = eventually(lambda: store.series("inuse_space"), "a scrape")
            assert live[()][-1] == dumped(process.pid).total()


@needs("parca")
def test_parca_has_each_scrape_across_restarts_of_both(fleet):
    """Parca 0.28 keeps the labels of a target, and none of a sample."""
    configure("parca.yaml", "Parca", "yaml")
    store, checked = RealParca(), {}
    for _ in range(2):
        work(fleet)
        with serving("--all", "ledgers"), store.running():
            seen = store.moments()
            checked[eventually(lambda: store.moments()[len(seen):], "a scrape")[-1]] = truth()
            for moment, ours in checked.items():
                for kind in "inuse_space", "alloc_space", "alloc_objects":
                    stored = store.profile(moment, kind, job="heaptally", instance="127.0.0.1:6060")
                    assert by_stack(stored, kind) == by_stack(ours, kind)
    assert len(checked) == 2


@needs(COLLECTOR)
def test_the_collector_turns_a_scrape_into_opentelemetry_profiles(fleet):
    if "pprofreceiver" not in run(COLLECTOR, "components").stdout:
        pytest.skip(f"this {COLLECTOR} has no pprof receiver")
    configure("collector.yaml", "OpenTelemetry", "yaml")
    Path("to_file.yaml").write_text(json.dumps({
        "exporters": {"file": {"path": "profiles.json"}},
        "service": {"telemetry": {"metrics": {"level": "none"}},
                    "pipelines": {"profiles": {"exporters": ["file"]}}}}))
    work(fleet)
    written = Path("profiles.json")
    with serving("--all", "ledgers"), started(
            COLLECTOR, "--feature-gates=service.profilesSupport", "--config=collector.yaml",
            "--config=to_file.yaml", env=agent_environment(SERVE_TOKEN="a token")):
        eventually(lambda: written.exists() and "\n" in written.read_text(), "a scrape")
    request, ours = json.loads(written.read_text().splitlines()[0]), truth()
    strings = request["dictionary"]["stringTable"]
    assert {"hold_first", "hold_second", "churn", "tenant"} <= set(strings)
    totals = Counter()
    for resource in request["resourceProfiles"]:
        for profile in (each for scope in resource["scopeProfiles"] for each in scope["profiles"]):
            totals[strings[profile["sampleType"]["typeStrindex"]]] += sum(
                int(value) for sample in profile["samples"] for value in sample.get("values", []))
    assert totals["inuse_space"] == ours.total("inuse_space")
    assert totals["alloc_space"] == ours.total("alloc_space")
