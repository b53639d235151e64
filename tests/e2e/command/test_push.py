"""heaptally push, against the stand-ins of profile_stores.py."""
import base64
import contextlib
import gzip
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from agents import agent_environment, push_once, pushing
from hazards import needs_root
from profile_stores import HANG_UP, STALL, CloudProfiler, Fault, Pyroscope
from puppet import NOBODY, dumped, ledger_of, puppet
from support import LIBRARY, build_host, free_port, heaptally, refusal, wait_for

CLOUD = ["--protocol", "cloud-profiler", "--project", "my-project", "--token-file", "token"]


@pytest.fixture
def host():
    with puppet() as process:
        process.do("first", 10, 1000)
        yield process


@pytest.fixture
def store():
    with Pyroscope() as server:
        yield server
    assert server.refusals == []


def open_files(pid):
    with contextlib.suppress(FileNotFoundError):  # one was closed meanwhile
        return [os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir()]
    return []


def wait_for_total(store, total, leaf, **labels):
    wait_for(lambda: store.total("alloc_space", leaf, **labels) >= total, f"a push of {leaf}")


def test_pushes_hold_what_is_live_and_each_allocation_once(host, store):
    with pushing(host.pid, store, "--version", "1.4", "--label", "zone=a, tier=web") as agent:
        for round in range(1, 4):
            host.do("churn", 10, 100)
            wait_for_total(store, 1000 * round, "churn")
        host.do("free_first", 4)
        agent.stop()
    truth, last = dumped(host.pid), store.uploads[-1]
    for kind in ("alloc_space", "alloc_objects"):
        assert store.total(kind) == truth.total(kind)
    assert last.profile.total("inuse_space", "hold_first") == 6000
    assert last.labels == {
        "__name__": "memory", "__delta__": "false", "service_name": "shop", "version": "1.4",
        "zone": "a", "tier": "web", "program": "puppet", "pid": str(host.pid),
        "instance": truth.facts["host"]}
    assert all(name for sample in last.profile.samples for name in sample.stack)
    for earlier, later in zip(store.uploads, store.uploads[1:]):
        assert later.profile.time_ns - later.profile.duration_ns == earlier.profile.time_ns


@pytest.mark.parametrize("source", ["pid", "folder"])
def test_a_forked_worker_does_not_push_what_it_inherited(store, source):
    with puppet(**{"ledger": "."} if source == "folder" else {}) as host:
        host.do("label")
        host.do("first", 10, 1000)
        worker = host.do("fork")
        host.do("first", 3, 100)
        grandchild = host.do("fork")
        host.do("first", 1, 7)
        with pushing(host.pid if source == "pid" else ".", store) as agent:
            wait_for_total(store, 7, "hold_first", pid=grandchild)
            agent.stop()
        assert dumped(grandchild).total("alloc_space", "hold_first") == 10_307
    pushed = [store.total("alloc_space", "hold_first", pid=pid)
              for pid in (host.pid, worker, grandchild)]
    assert pushed == [10_000, 300, 7]
    assert store.uploads_with(pid=worker)[-1].profile.total(tenant="acme") == 10_300


def test_it_follows_an_exec_and_ends_with_the_process(host, store):
    with pushing(host.pid, store) as agent:
        wait_for_total(store, 10_000, "hold_first")
        host.do("exec")
        host.do("first", 1, 5)
        wait_for_total(store, 10_005, "hold_first")
        host.send("exit")
        agent.end()
    assert store.total("alloc_space", "hold_first") == 10_005


def test_a_directory_gives_restarts_last_moments_and_last_heaps(store):
    with pushing(".", store) as agent:
        for ending in ("exit", "kill"):
            with puppet(ledger=".") as host:
                wait_for(lambda: store.uploads_with(pid=host.pid), "the first push")
                agent.process.send_signal(signal.SIGSTOP)
                host.do("first", 2, 50)
                host.kill() if ending == "kill" else host.send("exit")
                host.process.wait()
                agent.process.send_signal(signal.SIGCONT)
                wait_for_total(store, 100, "hold_first", pid=host.pid)
        wait_for(lambda: store.uploads_with(killed="true"), "the last heap")
        agent.stop()
    [last_heap] = store.uploads_with(killed="true")
    assert last_heap.labels["pid"] == str(host.pid)
    assert last_heap.profile.total("inuse_space", "hold_first") == 100
    count = len(store.uploads)
    push_once(".", store)
    assert len(store.uploads) == count
    push_once(ledger_of(host.pid), store)
    assert store.uploads[count].profile.total("inuse_space", "hold_first") == 100
    assert store.total("alloc_space", "hold_first") == 200


@pytest.mark.parametrize("source", ["pid", "folder"])
def test_a_process_is_followed_past_an_exec_that_failed(store, source):
    with puppet(ledger=".") as host, pushing(host.pid if source == "pid" else ".", store) as agent:
        for round in range(1, 6):
            host.do("first", 1, 100)
            wait_for_total(store, 100 * round, "hold_first")
            host.do("failed_exec")
        host.do("second", 1, 7)
        wait_for_total(store, 7, "hold_second")
        host.kill()
        wait_for(lambda: store.uploads_with(killed="true"), "the last heap")
        agent.stop() if source == "folder" else agent.end()
    assert store.total("alloc_space", "hold_first") == 500
    assert store.total("inuse_space", "hold_first", killed="true") == 500


@needs_root
def test_a_worker_that_could_not_remove_its_file_is_neither_killed_nor_pushed_twice(store):
    with puppet(ledger=".") as host:
        worker = host.do("fork")
        host.do("setuid", NOBODY)
        host.do("first", 3, 100)
        host.do("exit")
        assert ledger_of(worker).exists()
        for _ in range(2):
            with pushing(".", store) as agent:
                agent.wait_to_say("took the profile")
                agent.stop()
        push_once(".", store)
    [upload] = [each for each in store.uploads if each.profile.facts["pid"] == str(worker)]
    assert "killed" not in upload.labels and upload.profile.total("inuse_space") == 0
    assert upload.profile.total("alloc_space", "hold_first") == 300


def test_processes_that_come_and_go_between_pushes_share_one_series(store):
    def is_held(pid):
        return str(ledger_of(pid).resolve()) in open_files(agent.process.pid)

    with puppet(ledger=".") as host, pushing(".", store, "--interval", "1h") as agent:
        agent.wait_to_say("took the profile")
        for _ in range(10):
            worker = host.do("fork")
            host.do("first", 1, 100)
            wait_for(lambda: is_held(worker), "the agent to find the worker")
            host.do("exit")
        agent.stop()
    assert store.total("alloc_space", "hold_first") == 1000
    assert {upload.labels.get("pid") for upload in store.uploads} == {str(host.pid), None}


def test_a_second_agent_waits_for_the_first_and_then_takes_over(host, store):
    with pushing(host.pid, store, "--label", "agent=first") as first:
        wait_for_total(store, 10_000, "hold_first")
        assert "another heaptally" in push_once(host.pid, store, status=2)
        with pushing(host.pid, store, "--label", "agent=second") as second:
            second.wait_to_say("another heaptally")
            host.do("first", 1, 5)
            first.stop()
            host.do("second", 1, 7)
            wait_for_total(store, 7, "hold_second", agent="second")
            second.stop()
    assert store.total("alloc_space") == dumped(host.pid).total("alloc_space")


def test_an_agent_that_is_profiled_too_does_not_push_itself(store):
    with puppet(ledger=".") as host:
        push_once(".", store, LD_PRELOAD=str(LIBRARY), HEAPTALLY_LEDGER=".")
    assert [upload.labels["pid"] for upload in store.uploads] == [str(host.pid)]


def test_a_new_agent_carries_on_where_the_last_one_stopped(host, store):
    push_once(host.pid, store)
    host.do("first", 1, 5)
    store.outage = Fault(400)
    push_once(host.pid, store, status=2)
    store.outage = None
    push_once(host.pid, store)
    assert store.total("alloc_space", "hold_first") == 10_005

    [record] = Path("state/heaptally").glob("*.pushed")
    record.write_bytes(record.read_bytes()[:-1])
    assert "count from now" in push_once(host.pid, store)
    assert "count from now" in push_once(host.pid, store, XDG_STATE_HOME="/dev/null")
    push_once(host.pid, store, "--from-now", "--state", "elsewhere")
    assert store.total("alloc_space", "hold_first") == 10_005


def test_a_supervisor_that_is_not_profiled_is_followed_but_is_no_profile_itself(store):
    script = f"LD_PRELOAD={LIBRARY} $0; exit"
    with puppet("env", "-u", "LD_PRELOAD", "sh", "-c", script) as host:
        host.do("first", 1, 5)
        assert "not profiled itself" in push_once(host.pid, store, status=2)
        with pushing(host.pid, store):
            wait_for_total(store, 5, "hold_first")


def test_endless_labels_stay_within_the_limits_and_are_counted_once(store):
    with puppet(memory="4M", labels="pid=x,my.key=y,version=1,__name__=z") as host:
        for _ in range(4):
            host.do("requests", 1000, 10)
            push_once(host.pid, store, "--version", "1")
    assert [each.profile.total("alloc_space", "churn") for each in store.uploads] == [10_000] * 4
    assert {key for sample in store.uploads[-1].profile.samples for key in sample.labels} == {
        "exported_pid", "my_key", "exported___name__", "request"}


@pytest.mark.parametrize("stacks, flags", [(17_000, []), (2000, ["--max-size", "16K"])])
def test_a_large_profile_is_trimmed_and_keeps_its_totals(host, store, stacks, flags):
    host.do("stacks", stacks, 8)
    push_once(host.pid, store, *flags)
    [upload] = store.uploads
    assert upload.profile.total(leaf="hold_first") == 10_000
    other = upload.profile.total(leaf="[other]")
    assert 0 < other == 8 * stacks - upload.profile.total(leaf="hold_second")
    assert not flags or len(gzip.decompress(store.files[0])) <= 16 << 10


def test_a_file_is_sent_as_it_is_but_for_bytes_that_are_not_text(host, store):
    truth = dumped(host.pid)
    plain = gzip.decompress(Path("dumped.pprof").read_bytes())
    Path("odd.pb").write_bytes(plain.replace(b"hold_first", b"hold\xfffirst"))
    push_once("odd.pb", store)
    [upload] = store.uploads
    assert upload.profile.time_ns == truth.time_ns
    assert upload.profile.total("alloc_space", "hold\\xfffirst") == 10_000
    Path("dumped.pprof").rename(str(host.pid))  # a file comes before a process
    push_once(host.pid, store)
    assert store.uploads[-1].profile.time_ns == truth.time_ns
    Path("cpu.pb").write_bytes(plain.replace(b"alloc_", b"other_").replace(b"inuse_", b"extra_"))
    assert "not a heap profile" in push_once("cpu.pb", store, status=2)
    assert "nothing.pb: No such file" in push_once("nothing.pb", store, status=2)


def test_failures_stalls_and_throttling_lose_and_repeat_nothing(host):
    faults = [Fault(503), Fault(429, headers={"Retry-After": 1}), Fault(STALL, stores=True),
              Fault(200, stores=True), Fault(HANG_UP, stores=True), Fault(408), Fault(409)]
    with Pyroscope(*faults) as store, pushing(host.pid, store, "--timeout", "2s") as agent:
        wait_for(lambda: len(store.requests) >= 3, "the stall")
        host.do("churn", 10, 100)
        wait_for_total(store, 1000, "churn")
        wait_for(lambda: not store.faults, "every fault")
        agent.stop()
    assert len({request.body for request in store.requests[:4]}) == 1
    assert "(HTTP 429); the next try is due in 1.0 s" in agent.log()
    assert store.total("alloc_space") == dumped(host.pid).total("alloc_space")


@pytest.mark.parametrize("once", [False, True])
def test_many_processes_do_not_each_wait_for_the_stores_next_segment(once):
    Path("ledgers").mkdir()
    with contextlib.ExitStack() as stack, Pyroscope(segment_seconds=0.25) as store:
        hosts = [stack.enter_context(puppet(ledger="ledgers")) for _ in range(40)]
        for number, host in enumerate(hosts, 1):
            host.do("first", 1, number)
        # Requests that are on their way together meet these.
        store.faults = [None] * 8 + [Fault(503), Fault(HANG_UP, stores=True), Fault(429)]
        if once:
            push_once("ledgers", store)
            push_once("ledgers", store)
        else:
            with pushing("ledgers", store, "--interval", "1s") as agent:
                wait_for(lambda: len(store.uploads) >= len(hosts), "the pushes")
                agent.stop()
    assert max(store.segments.values()) >= 4 and not store.faults
    for number, host in enumerate(hosts, 1):
        assert store.total("alloc_space", "hold_first", pid=host.pid) == number


def test_a_full_queue_defers_allocations_and_loses_none(host):
    with Pyroscope(Fault(429, headers={"Retry-After": 3000})) as store:
        with pushing(host.pid, store, "--interval", "10ms", "--timeout", "100s") as agent:
            def last_write():
                return [path.stat().st_mtime_ns for path in Path("state").glob("*/*.pushed")]
            agent.wait_to_say("due in 3000.0 s")
            looks = []  # a full queue leaves the record of pushes alone
            wait_for(lambda: looks.append(last_write()) or looks[-50:] == [looks[-1]] * 50)
            host.do("churn", 10, 100)
            agent.stop()
    assert len(store.uploads) <= 257
    assert store.total("alloc_space") == dumped(host.pid).total("alloc_space")


def test_a_server_that_is_down_at_first_gets_everything_later(host):
    class Absent:
        port = free_port()
        url = f"http://127.0.0.1:{port}"

    assert "gave up" in push_once(host.pid, Absent, "--timeout", "100ms", status=2)
    with pushing(host.pid, Absent) as agent:
        agent.wait_to_say("cannot push")
        with Pyroscope(port=Absent.port) as store:
            wait_for_total(store, 10_000, "hold_first")
            agent.stop()
    assert store.total("alloc_space", "hold_first") == 10_000


def test_a_rejection_shows_the_reason_as_text_and_is_not_retried(host):
    reason = json.dumps({"code": "invalid_argument", "message": "too \x1b[2Jold"})
    with Pyroscope(Fault(400, reason), Fault(404, "no such page\n")) as store:
        said = push_once(host.pid, store, status=2)
        assert "rejected" in said and "HTTP 400: too \\x1b[2Jold\n" in said
        assert "HTTP 404: no such page\n" in push_once(host.pid, store, status=2)
        assert len(store.requests) == 2


BASIC = "Basic " + base64.b64encode(b"123:hunter2").decode()


@pytest.mark.parametrize("flags, variables, header", [
    (["--token-file", "token", "--tenant-file", "tenant"], {}, "Bearer hunter2"),
    (["--basic-auth-file", "login", "--tenant-file", "tenant"], {"PYROSCOPE_AUTH_TOKEN": "x"},
     BASIC),
    ([], {"PYROSCOPE_AUTH_TOKEN": "hunter2", "PYROSCOPE_TENANT_ID": "team"}, "Bearer hunter2"),
    ([], {"PYROSCOPE_BASIC_AUTH_USER": "123", "PYROSCOPE_BASIC_AUTH_PASSWORD": "hunter2",
          "PYROSCOPE_TENANT_ID": "team"}, BASIC),
])
def test_credentials_reach_the_server_and_never_the_log(host, flags, variables, header):
    for name, text in {"token": "hunter2", "login": "123:hunter2", "tenant": "team"}.items():
        Path(name).write_bytes(f"\n{text} \r\n".encode())
    with Pyroscope(Fault(401, f"{header} with hunter2 is wrong"),
                   headers={"Authorization": header, "X-Scope-OrgID": "team"}) as store:
        said = push_once(host.pid, store, *flags, status=2, **variables)
        said += push_once(host.pid, store, *flags, **variables)
    assert "is wrong" in said and "hunter2" not in said and header not in said


def test_a_renewed_token_is_picked_up(host, store):
    Path("token").write_text("old")
    with pushing(host.pid, store, "--token-file", "token"):
        wait_for(lambda: store.requests, "a push")
        Path("next").write_text("new")
        os.rename("next", "token")
        wait_for(lambda: store.requests[-1].headers["Authorization"] == "Bearer new", "the token")


def test_nothing_follows_a_redirect_or_takes_a_proxy_to_loopback(host, store):
    with Pyroscope(Fault(307, headers={"Location": store.url})) as first:
        said = push_once(host.pid, first, status=2, PYROSCOPE_AUTH_TOKEN="x", http_proxy=store.url)
    assert "redirect" in said and len(first.requests) == 1 and store.requests == []


def test_the_password_of_a_proxy_stays_out_of_the_log(host, store):
    store.url = store.url.replace("127.0.0.1", "store.localhost")  # libcurl's name for loopback
    for proxy in ("odd://me:hunter2@127.0.0.1:1", "http://me:hunter2@127.0.0.1:port"):
        said = push_once(host.pid, store, "--timeout", "100ms", status=2, http_proxy=proxy)
        assert "proxy" in said and "hunter2" not in said


def test_mistakes_are_refused_at_the_start_with_the_rule(host, store):
    Path("token").write_text("x")
    Path("lines").write_text("hunter2\nX-Other: header")
    to, good = ["--to", store.url], ["--to", store.url, "--service", "shop"]
    for flags, words in [
        (["--service", "shop"], "no default"), (to, "--service"),
        ([*to, "--service", "my shop{"], "letters, digits and the signs - _ . /"),
        ([*to, "--service", "Shop", *CLOUD], "small letters"),
        ([*good, *CLOUD, "--label", "my_zone=a"], "digits and -"),
        ([*good, *CLOUD, "--project", "p"], "6 to 63"),
        ([*good, "--protocol", "cloud-profiler"], "--project and --token-file"),
        ([*good, "--label", "1st=a"], "start with a digit"), ([*good, "--label", "a"], "KEY=VALUE"),
        ([*good, "--label", "__name__=a"], "reserved"), ([*good, "--label", "a=1,a=2"], "already"),
        ([*good, "--token-file", "lines"], "one line"), ([*good, "--interval", "0"], "10ms"),
        ([*good, "--basic-auth-file", "token"], "USER:PASSWORD"),
        ([*good, "--token", "hunter2"], "--token-file: no such file"),
        ([*good, "--basic-auth", "me:hunter2"], "--basic-auth-file: no such file"),
        ([*good, "--password=hunter2"], "no option --password;"),
        ([*good, "--to", store.url.replace("//", "//me:hunter2@")], "--basic-auth-file"),
        ([*good, "--to", store.url + "?key=hunter2"], "after ?"),
        ([*good, "--to", "file:///dev/null"], "http://"),
    ]:
        said = refusal("push", host.pid, *flags, env=agent_environment())
        assert words in said and "hunter2" not in said
    assert store.requests == []
    assert "--token " not in heaptally("push", "--help").stdout


def test_cloud_profiler_gets_a_heap_and_its_allocations(host):
    Path("token").write_text("hunter2\n")
    aborted = json.dumps({"error": {"message": "throttled", "details": [{"retryDelay": "0.300s"}]}})
    with CloudProfiler(Fault(409, aborted), headers={"Authorization": "Bearer hunter2"}) as store:
        said = push_once(host.pid, store, *CLOUD, "--version", "1.4", "--label", "zone=a")
        host.do("free_first", 5)
        push_once(host.pid, store, *CLOUD)
    assert "experimental" in said and "throttled); the next try is due in 0.3 s" in said
    assert [upload.kind for upload in store.uploads] == ["HEAP", "HEAP_ALLOC"] * 2
    assert json.loads(store.requests[0].body)["deployment"] == {
        "projectId": "my-project", "target": "shop", "labels": {"version": "1.4", "zone": "a"}}
    assert store.uploads[2].profile.total("inuse_space", "hold_first") == 5000
    assert store.total("alloc_space", "hold_first") == 10_000


def test_cloud_profiler_never_gets_an_unanswered_upload_again(host):
    Path("token").write_text("x")
    with CloudProfiler(Fault(200, stores=True), Fault(HANG_UP, stores=True)) as store:
        assert "might count twice" in push_once(host.pid, store, *CLOUD, status=2)
        push_once(host.pid, store, *CLOUD)
    assert store.total("alloc_space", "hold_first") == 10_000


@pytest.mark.parametrize("page", [Fault(200, "\ufeff\n<!doctype html><title>Log in</title>"),
                                  Fault(200, "Log in", {"Content-Type": "text/HTML"})])
def test_a_login_page_is_no_success(host, page):
    with Pyroscope(page) as store:
        assert "web page" in push_once(host.pid, store, status=2)
        push_once(host.pid, store)
    assert store.total("alloc_space", "hold_first") == 10_000


def test_cloud_profilers_room_for_labels_includes_the_processes_own():
    Path("token").write_text("x")
    name = shutil.copy(build_host("puppet.c"), "./" + "é" * 125)
    with puppet(program=name) as host, CloudProfiler() as store:
        labels = ["--label", "a=" + "x" * 500, "--label"]
        assert "instance, program and pid" in push_once(host.pid, store, *CLOUD, *labels,
                                                        "b=" + "x" * 500, status=2)
        push_once(host.pid, store, *CLOUD, *labels, "b=" + "x" * 295)
    assert store.uploads_with(pid=host.pid, program="é" * 64)
