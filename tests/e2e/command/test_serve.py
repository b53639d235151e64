"""heaptally serve, with go tool pprof and promtool as its clients."""
import base64
import contextlib
import http.client
import re
import select
import socket
from pathlib import Path

import pytest

from agents import Scraper, reply_on, serving
from pprof_file import Profile
from profile_stores import checked_profile
from puppet import dumped, puppet
from support import MIB, TIME_LIMIT, build_host, heaptally, heaptally_json, refusal, run, wait_for


@pytest.fixture
def host():
    with puppet() as process:
        process.do("first", 10, 1000)
        process.do("churn", 100, 500)
        yield process


@pytest.fixture
def server(host):
    with serving(host.pid) as agent:
        yield agent


def flat_bytes(report, name):
    return int(re.search(rf"^ *(\d+)B .* {name}$", report, re.M)[1])


def rate_of(host):
    host.do("churn", 1, 2 * MIB)  # a thread follows a new rate within 1 MiB
    return host.do("rate")


def test_pprof_reads_heap_and_allocs(server):
    assert flat_bytes(server.pprof("heap"), "hold_first") == 10_000
    assert flat_bytes(server.pprof("allocs"), "churn") == 50_000
    assert "Duration: " in server.pprof("heap", "-seconds=1")


def test_a_scraper_gets_cumulative_rows_that_keep_their_identity(host, server):
    def rows():
        reply = server.get("/debug/pprof/allocs")
        assert reply.headers["Content-Type"] == "application/octet-stream"
        profile = checked_profile(reply.body)
        assert profile.duration_ns == 0 and profile.default_type == "alloc_space"
        found = {(*s.addresses, *s.labels.items()): s.values for s in profile.samples}
        assert len(found) == len(profile.samples)
        return found, profile

    before, _ = rows()
    host.do("free_first", 5)
    host.do("first", 1, 7)
    host.do("label")
    host.do("first", 3, 100)
    after, profile = rows()
    assert all(after[key]["alloc_space"] >= before[key]["alloc_space"] for key in before)
    assert {key for sample in profile.samples for key in sample.labels} == {"tenant"}
    assert profile.total("alloc_space", "hold_first") == 10_307
    assert profile.total("inuse_space", "hold_first", tenant="acme") == 300
    assert all("born" in sample.labels for sample in server.profile("heap?full=1").samples
               if sample.values["inuse_space"])


def test_labels_that_the_ledger_folds_away_are_not_counted_again():
    with puppet(memory="4M") as host, serving(host.pid) as server:
        scraper = Scraper(server)
        for _ in range(4):
            host.do("requests", 1000, 10)
            profile = scraper.scrape()
        assert len({s.labels.get("request") for s in dumped(host.pid).samples}) < 2000
        assert scraper.allocated["churn"] == profile.total("alloc_space", "churn") == 40_000


def test_a_scraper_gets_no_more_rows_than_a_store_takes_and_still_sees_what_is_heavy(host, server):
    scraper = Scraper(server)
    host.do("stacks", 20_000, 10)
    assert scraper.scrape().total(leaf="[other]") > 0
    host.do("label")
    host.do("first", 1, 10 * MIB)
    host.do("stacks", 3000, 1)
    profile, truth = scraper.scrape(), dumped(host.pid)
    assert profile.total(leaf="hold_first") == 10_000 + 10 * MIB == scraper.allocated["hold_first"]
    assert profile.total("inuse_space") == truth.total("inuse_space")
    assert sum(scraper.allocated.values()) == truth.total("alloc_space")
    with serving("dumped.pprof") as of_file:
        assert Scraper(of_file).scrape().total("inuse_space") == truth.total("inuse_space")


def test_a_scraper_gets_no_more_bytes_than_a_store_takes():
    with puppet(depth=256) as host, serving(host.pid) as server:
        scraper = Scraper(server)
        for count in 2000, 12_000:
            host.do("deep_stacks", count, 10)
            host.do("first", 1, 10 * MIB)
            profile = scraper.scrape()
        truth = dumped(host.pid)
    assert profile.total(leaf="hold_first") == 20 * MIB == scraper.allocated["hold_first"]
    assert profile.total("inuse_space") == truth.total("inuse_space")
    assert sum(scraper.allocated.values()) == truth.total("alloc_space")
    with serving("dumped.pprof") as of_file:
        assert Scraper(of_file).scrape().total("inuse_space") == truth.total("inuse_space")


def test_every_frame_of_a_stripped_program_has_a_name():
    run("strip", "-o", "bare", build_host("puppet.c"))
    with puppet(program="./bare") as host, serving(host.pid) as server:
        host.do("first", 1, 777)
        [sample] = [s for s in server.profile().samples if s.values["inuse_space"] == 777]
    assert all(sample.stack) and re.fullmatch(r"bare\+0x[0-9a-f]+", sample.stack[0])


def test_prompt_clients_are_all_answered_however_many_come_at_once(server):
    clients = [http.client.HTTPConnection("127.0.0.1", server.port, timeout=TIME_LIMIT)
               for _ in range(200)]
    for client in clients:
        client.connect()
    for client in clients:
        client.request("GET", "/debug/pprof/heap")
    assert {reply_on(client).status for client in clients} == {200}


def test_a_served_profile_is_not_taken_for_an_exact_one():
    with puppet(rate="64K", seed=1) as host, serving(host.pid) as server:
        host.do("first", 10_000, 1000)
        Path("served.pb.gz").write_bytes(server.get("/debug/pprof/heap").body)
        served, own = (heaptally_json("top", source)["rows"][0]
                       for source in ("served.pb.gz", host.pid))
    assert served["high"] - served["low"] == pytest.approx(own["high"] - own["low"], rel=0.05)


def test_a_window_holds_what_changed_at_the_rate_asked_for():
    with puppet(rate="1G") as host, serving(host.pid, "--allow-rate") as server:
        # The work has to fall inside the window, which a loaded machine may need longer for.
        for seconds in (1, 4, 16):
            window = server.ask(f"/debug/pprof/heap?seconds={seconds}&rate=1")
            wait_for(lambda: rate_of(host) == 1 or select.select([window.sock], [], [], 0)[0])
            host.do("churn", 2, 2 * MIB)
            host.do("second", 7, 100)
            was_inside = host.do("rate") == 1
            profile = Profile(reply_on(window).body)
            if was_inside:
                break
        assert profile.total("inuse_space", "hold_second") == 700
        assert profile.duration_ns >= seconds * 10**9
        assert rate_of(host) == 1 << 30


def test_a_window_shows_frees_and_ends_when_its_client_leaves(host):
    with serving(host.pid, "--allow-rate") as server:
        with contextlib.closing(server.ask("/debug/pprof/heap?seconds=3600&rate=2")):
            wait_for(lambda: rate_of(host) == 2, "the window")
            assert server.get("/debug/pprof/heap?seconds=1&rate=3").status == 409
        wait_for(lambda: rate_of(host) == 1, "the old rate")

        host.do("second", 60_000, 1)
        window = server.ask("/debug/pprof/heap?seconds=1")
        while not select.select([window.sock], [], [], 0.01)[0]:
            host.do("free_second", 1)
        profile = Profile(reply_on(window).body)
        assert profile.total("inuse_space", "hold_second") < 0
        assert profile.total("alloc_space", "hold_second") == 0


def test_bad_requests_are_refused_in_words_that_pprof_shows(server):
    for path, status, words in [
        ("heap?seconds=0", 400, "positive integer"), ("heap?seconds=1.5", 400, "positive integer"),
        ("heap?seconds", 400, "positive integer"), ("heap?seconds=99999", 400, "at most 3600"),
        ("heap?debug=1", 400, "no text form"), ("heap?seconds=1&rate=1", 403, "--allow-rate"),
        ("heap?pid=x", 400, "pid"), (f"heap?pid={server.process.pid}", 404, "not one of"),
        ("threadcreate", 404, "Unknown profile"),
    ]:
        reply = server.get(f"/debug/pprof/{path}")
        assert (reply.status, reply.headers["X-Go-Pprof"]) == (status, "1")
        assert words in reply.body.decode()
    assert server.get("/debug/pprof/heap", "POST").status == 405
    assert server.get("/debug/pprof/heap", "DELETE").status == 405
    assert server.get("/debug/pprof/heap?gc=1").status == 200


def test_another_site_cannot_change_the_rate(host):
    with serving(host.pid, "--allow-rate") as server:
        reply = server.get("/debug/pprof/heap?seconds=1&rate=2", Sec_Fetch_Site="cross-site")
        assert reply.status == 403


def test_symbol_names_the_addresses_of_the_profile(server):
    address = next(s.addresses[0] for s in server.profile().samples if s.stack[0] == "hold_first")
    expected = f"num_symbols: 1\n{address:#x} hold_first\n".encode()
    assert server.get("/debug/pprof/symbol", "POST", f"0x1+junk+{address:#x}").body == expected
    assert server.get(f"/debug/pprof/symbol?0x1+{address:#x}").body == expected
    assert server.get("/debug/pprof/symbol").body == b"num_symbols: 1\n"


def test_workers_are_listed_and_served_by_pid(host, server):
    worker = host.do("fork")
    host.do("second", 3, 100)
    assert f"heap?pid={worker}" in server.get("/debug/pprof/").body.decode()
    assert server.profile(f"heap?pid={worker}").total(leaf="hold_second") == 300
    assert server.profile().total(leaf="hold_second") == 0


def test_it_follows_an_exec_and_ends_with_the_process(host, server):
    assert server.profile().total(leaf="hold_first") == 10_000
    host.do("exec")
    host.do("first", 1, 5)
    assert server.profile().total("alloc_space", "hold_first") == 5
    host.kill()
    server.end()


def test_metrics_pass_promtool_and_hold_the_totals(host, server):
    text = server.get("/metrics").body.decode()
    run("promtool", "check", "metrics", input=text)
    values = {name: int(value) for name, value in re.findall(r"^heaptally_(.*) (\d+)$", text, re.M)}
    truth = dumped(host.pid)
    assert values["live_bytes"] == truth.total("inuse_space")
    assert values["allocated_objects_total"] == truth.total("alloc_objects")
    assert values['site_live_bytes{site="hold_first"}'] == 10_000
    assert values['site_allocated_bytes_total{site="churn"}'] == 50_000
    assert values["dropped_samples_total"] == 0


def test_metrics_keep_a_strange_name_as_text(host):
    Path("dumps").mkdir()
    heaptally("dump", host.pid, "-o", "plain.pb.gz")
    plain = run("zcat", "plain.pb.gz", encoding=None, errors=None).stdout
    Path("dumps/odd.pb").write_bytes(plain.replace(b"hold_first", b'a"} 1\n\\\xffbc'))
    with serving("dumps") as server:
        text = server.get("/metrics").body.decode()
    run("promtool", "check", "metrics", input=text)
    assert re.search(r'^heaptally_site_live_bytes{site="a\\"} 1.*bc"} 10000$', text, re.M)


def test_a_directory_of_dumps_is_served_as_it_fills(host):
    Path("dumps").mkdir()
    with serving("dumps") as server:
        assert server.get("/").status == server.get("/debug/pprof/heap").status == 503
        heaptally("dump", host.pid, "-o", "dumps/1.pb.gz")
        tag = server.get("/").headers["ETag"]
        assert server.get("/", If_None_Match=tag).status == 304
        host.do("first", 1, 1)
        heaptally("dump", host.pid, "-o", "dumps/2.pb.gz")
        assert server.get("/", If_None_Match=tag).status == 200
        assert server.profile().total(leaf="hold_first") == 10_001
        assert server.get("/debug/pprof/heap?seconds=1").status == 400
        Path("dumps/3.pb.gz").write_text("not a dump")
        assert server.get("/").status == 200
        assert "3.pb.gz" in server.log()


def test_one_dump_is_served_as_it_is(host):
    heaptally("dump", host.pid, "-o", "one.pb.gz")
    with serving("one.pb.gz") as server:
        assert server.profile().total(leaf="hold_first") == 10_000
        assert server.get("/").status == 200
        server.stop()
    Path("notes").write_text("not a dump")
    assert "notes: " in refusal("serve", "notes")
    assert "pipe" in refusal("serve", "-")


def test_a_directory_of_ledgers_is_served_across_a_kill():
    with serving(".") as server:
        for size in (11, 22):
            with puppet(ledger=".") as host:
                host.do("first", 1, size)
                assert server.profile().total(leaf="hold_first") == size
                host.kill()
            assert server.profile().total(leaf="hold_first") == size


def test_loopback_refuses_a_foreign_host_header(server):
    for name in ("localhost", "LOCALHOST:9", "127.0.0.1:6060", "[::1]:1", "[::1]"):
        assert server.get("/metrics", Host=name).status == 200
    for name in ("example.com", "localhost.example.com:1", "127.0.0.1.example.com", "", "[", "[]"):
        assert server.get("/metrics", Host=name).status == 403


def test_a_token_guards_every_path(host):
    Path("token").write_bytes(b"\xef\xbb\xbfsesame\r\n\r\n")
    with serving(host.pid, "--token-file", "token") as server:
        for path in ("/", "/metrics", "/debug/pprof/heap", "/debug/pprof/symbol", "/nothing"):
            assert server.get(path).status == 401
        wrong_login = "Basic " + base64.b64encode(b"sesame:").decode()
        for header in ("Bearer sesam", "Bearer sesamesesame", "Bearer ", "sesame", wrong_login):
            assert server.get("/metrics", Authorization=header).status == 401
        assert server.get("/metrics", Authorization="Bearer sesame").status == 200
        assert flat_bytes(server.pprof("heap", login="any:sesame@"), "hold_first") == 10_000
        assert "sesame" not in server.log()


def test_mistakes_are_refused_at_the_start(host, server):
    Path("empty").write_text("\n")
    for flags, words in [
        (["--listen", "0.0.0.0:0"], "--no-auth"), (["--listen", ":0"], "--no-auth"),
        (["--listen", "localhost"], "127.0.0.1:6060"), (["--listen", "127.0.0.1:70000"], "such as"),
        (["--listen", server.port], "in use"), (["--token-file", "empty"], "empty: it is empty"),
        (["--history", 0], "--history"),
    ]:
        assert words in refusal("serve", host.pid, *flags)
    assert "libheaptally.so" in refusal("serve", server.process.pid)
    assert "nowhere: No such file" in refusal("serve", "nowhere")


def test_huge_requests_are_turned_away(server):
    assert server.get("/debug/pprof/symbol", "POST", Content_Length=str(2 * MIB)).status == 413
    with pytest.raises(OSError):  # with no length given, it is cut off
        server.get("/debug/pprof/symbol", "POST", (b"0x1+" * 16384 for _ in range(64)))
    with contextlib.suppress(OSError):
        assert server.get("/metrics", X_Padding="x" * 100_000).status == 431
    assert server.get("/metrics").status == 200


def test_slow_clients_neither_crowd_others_out_nor_stay(server):
    with contextlib.ExitStack() as stack:
        for _ in range(600):
            slow = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        wait_for(lambda: is_answered(server), "room for another client")
        slow = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        slow.send(b"GET /metrics HTTP/1.1\r\nX-Slow: ")
        with contextlib.suppress(OSError):
            for _ in range(TIME_LIMIT * 2):
                if select.select([slow], [], [], 0.5)[0]:
                    break
                slow.send(b"x")
            else:
                pytest.fail("a client that trickles was never cut off")


def is_answered(server):
    with contextlib.suppress(OSError):
        return server.get("/metrics").status == 200


def test_parallel_windows_are_bounded_and_do_not_hold_up_the_end(server):
    windows = [server.ask("/debug/pprof/heap?seconds=3600") for _ in range(9)]
    [refused] = select.select([window.sock for window in windows], [], [], TIME_LIMIT)[0]
    assert reply_on(next(window for window in windows if window.sock is refused)).status == 429
    assert server.get("/debug/pprof/heap").status == 200
    server.stop()
    for window in windows:
        window.close()
