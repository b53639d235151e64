"""--all: a service with workers, or a whole machine, as one heap."""
import contextlib
import gzip
import http.client
import json
import re
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path
from urllib.parse import quote

import pytest

from agents import Agent, Scraper, agent_environment, push_once, reply_on, serving
from hazards import needs_root
from manual_pages import code_block
from pprof_file import Profile
from pprof_oracle import pprof
from profile_stores import Pyroscope
from puppet import NOBODY, Puppet, in_namespaces, puppet
from servers import nginx_command
from support import (COMMAND, LIBRARY, MIB, build_host, flats, free_port, heaptally, heaptally_json,
                     is_listening, refusal, run, started, wait_for)


def service(**settings):
    Path("dumps").mkdir(exist_ok=True)
    return puppet(program=build_host("service.c"), **{"out": "dumps/"} | settings)


@pytest.fixture
def host():
    """A master with 10,000 bytes, and three workers that have added 100, 200 and 300."""
    with service() as master:
        master.do(0, "hold", 10, 1000)
        master.do(0, "churn", 5, 1000)
        master.workers = [master.do("spawn") for _ in range(3)]
        for number in (1, 2, 3):
            master.do(number, "hold", number, 100)
        yield master


def held(*arguments):
    """What the master's function and the workers' hold."""
    rows = flats(*arguments)
    return rows.get("master_holds", 0), rows.get("worker_holds", 0)


def dump_each(host, *numbers):
    for number in numbers:
        host.do(number, "dump")


def test_a_pid_stands_for_its_descendants_and_inherited_memory_counts_once(host):
    assert held("--all", host.pid) == (10_000, 600)
    allocated = flats("--all", "-t", "alloc_space", host.pid)
    assert (allocated["master_holds"], allocated["churn"]) == (10_000, 5000)
    assert held("--all", host.workers[1]) == (10_000, 200)
    assert "service (4 processes)" in heaptally("top", "--all", host.pid).stdout


def test_samples_have_the_labels_of_their_process(host):
    assert flats("--all", "--by", "pid", "--focus", "_holds", host.pid) == {
        str(host.pid): 10_000, **{str(pid): 100 * n for n, pid in enumerate(host.workers, 1)}}
    assert [label["key"] for label in heaptally_json("tags", "--all", host.pid)["labels"]] == [
        "pid", "program"]
    heaptally("dump", "--all", host.pid, "-o", "all.pb.gz")
    report = pprof("-top", "-unit=B", "-nodefraction=0", f"-tagfocus=pid=^{host.workers[2]}$",
                   "all.pb.gz")
    assert re.search(r"^ *300B .* worker_holds$", report, re.M)


def test_what_the_master_has_freed_stays_with_one_worker_that_holds_it(host):
    host.do(0, "drop", 10)
    assert held("--all", host.pid) == (10_000, 600)
    for number in (1, 2, 3):
        host.do(number, "drop", number + 4)
    assert held("--all", host.pid) == (6000, 0)


def test_a_later_worker_inherits_more(host):
    host.do(0, "hold", 5, 1000)
    host.do("spawn")
    host.do(0, "drop", 15)
    assert held("--all", host.pid) == (15_000, 600)


def test_sampled_objects_count_once_with_their_error():
    with service(rate="16K", seed=1) as host:
        host.do(0, "hold", 20_000, 500)
        [alone] = heaptally_json("top", "-n", 1, host.pid)["rows"]
        for _ in range(4):
            host.do("spawn")
        host.do(0, "drop", 10_000)
        host.do(1, "drop", 15_000)
        [summed] = heaptally_json("top", "--all", "-n", 1, host.pid)["rows"]
    assert summed == alone and alone["low"] < 10_000_000 < alone["high"]


def test_a_directory_stands_for_the_latest_dump_of_each_process(host):
    dump_each(host, 0, 1, 2, 3)
    host.do(2, "hold", 1, 50)
    dump_each(host, 2, 0)
    heaptally("dump", "--all", host.pid, "-o", "dumps/sum.pb.gz")
    assert held("--all", "dumps") == (10_000, 650)
    heaptally("merge", "--all", "dumps", "-o", "merged.pb.gz")
    assert held("merged.pb.gz") == (10_000, 650)
    assert "worker_holds 650\n" in heaptally("convert", "--all", "--to", "folded", "--show",
                                             "_holds", "dumps").stdout
    assert "<html" in heaptally("report", "--all", "dumps").stdout


def test_workers_alone_still_show_what_they_inherited(host):
    dump_each(host, 3, 1, 2)
    assert held("--all", "dumps") == (10_000, 600)
    assert flats("--all", "-t", "alloc_space", "dumps")["churn"] == 5000


def test_a_directory_of_ledger_files_is_summed_after_a_kill():
    Path("ledgers").mkdir()
    with service(ledger="ledgers") as host:
        host.do(0, "hold", 1, 1000)
        host.do("spawn")
        host.do(1, "hold", 1, 70)
        host.do(1, "kill")
        assert held("--all", "ledgers") == (1000, 70)
    assert "--all" in refusal("top", "ledgers")


def growth(*arguments):
    report = heaptally_json("diff", "--all", *arguments)
    assert report["paired"]
    return {row["name"]: row["delta"] for row in report["rows"] if row["delta"]}, report["warnings"]


def test_diff_sets_each_process_against_its_own_first_dump(host):
    dump_each(host, 0, 1, 2, 3)
    assert "no process has two dumps" in refusal("diff", "--all", "dumps")
    heaptally("dump", "--all", host.pid, "-o", "before.pb.gz")
    host.do(1, "hold", 1, 5000)
    host.do(3, "hold", 1, 2000)
    dump_each(host, 3, 2, 1, 0)
    assert growth("dumps") == growth("before.pb.gz", host.pid) == ({"worker_holds": 7000}, [])
    heaptally("diff", "--all", "--fail-over", "6000", "dumps", status=1)


def test_diff_tells_one_more_worker_from_a_replacement(host):
    dump_each(host, 0, 1, 2, 3)
    host.do(1, "kill")
    wait_for_next_tick()
    for number in (4, 5):
        host.do("spawn")
        host.do(number, "hold", 1, number * 1000)
    dump_each(host, 0, 2, 3, 4, 5)
    rows, warnings = growth("dumps")
    assert rows == {"worker_holds": 5000}
    assert [text[:22] for text in warnings] == ["2 of the processes wro", "1 of the processes joi"]


def wait_for_next_tick():
    """A ledger's clock is coarse, and may lag behind the time of a dump."""
    coarse = 5  # CLOCK_REALTIME_COARSE
    now = time.time_ns()
    wait_for(lambda: time.clock_gettime_ns(coarse) > now + 20_000_000)


def test_leaks_judges_each_process_by_its_own_life_and_adds_them_up():
    with service(rate=1) as host:
        host.do(0, "hold", 100, 1000)
        for _ in range(2):
            host.do("spawn")
        for step in range(40):
            for number in (1, 2):
                host.do(number, "hold", 2, 1000)
            wait_for_next_tick()
            if step % 8 == 7:
                dump_each(host, 0, 1, 2)
        reports = [heaptally_json("leaks", "--all", source) for source in (host.pid, "dumps")]
        worst = heaptally_json("leaks", "dumps")["rows"][0]
    for report in reports:
        rows = {row["name"]: row for row in report["rows"]}
        assert report["processes"] == 3 and rows["master_holds"]["verdict"] != "leak"
        assert [rows[name]["live_bytes"] for name in ("master_holds", "worker_holds")] == [
            100_000, 160_000]
    assert reports[1]["dumps"] == 15 and rows["worker_holds"]["verdict"] == worst["verdict"]
    assert rows["worker_holds"]["bytes_per_hour"] > 1.5 * worst["bytes_per_hour"] > 0


def test_a_worker_leaves_the_series_when_its_dumps_stop(host):
    dump_each(host, 0, 1, 2, 3)
    host.do(3, "kill")
    for _ in range(2):
        dump_each(host, 0, 1, 2)
    report = heaptally_json("leaks", "--all", "--focus", "worker_holds", "dumps")
    assert (report["processes"], report["dumps"]) == (4, 10)
    assert [row["live_bytes"] for row in report["rows"]] == [300]
    assert held("--all", "dumps") == (10_000, 600)


def test_a_damaged_list_of_processes_is_no_all_clear(host):
    heaptally("dump", "--all", host.pid, "-o", "sum.pb.gz")
    whole = gzip.decompress(Path("sum.pb.gz").read_bytes())
    start = whole.rindex(b"#member=") + len(b"#member=")
    Path("damaged.pb").write_bytes(whole[:start] + b"?" + whole[start + 1:])
    for flags in (["damaged.pb"], ["--taghide", "member", "sum.pb.gz"]):
        rows = heaptally_json("leaks", "--focus", "worker_holds", *flags)["rows"]
        assert [row["live_bytes"] for row in rows] == [600]


def test_mappings_and_lifetimes_count_once_too(host):
    host.do(0, "map", 2, MIB)
    host.do("spawn")
    host.do(4, "map", 1, MIB)
    host.do(4, "churn", 2, 1000)
    assert flats("--all", "-t", "mapped_space", host.pid)["map_pages"] == 3 * MIB
    assert flats("--all", "-t", "freed_objects", host.pid)["churn"] == 7
    rows = heaptally_json("lifetimes", "--all", host.pid)["rows"]
    assert [(row["allocations"], row["temporary_share"]) for row in rows
            if row["name"] == "churn"] == [(7, 1)]


def test_holders_scans_every_process(host):
    host.do(2, "hold", 50, 64)
    host.do(2, "lose", 50)
    heaptally("dump", "--all", "--holders", host.pid, "-o", "scanned.pb.gz")
    for source in (host.pid, "scanned.pb.gz"):
        rows = {row["name"]: row for row in heaptally_json("holders", "--all", source)["rows"]}
        assert (rows["master_holds"]["live"], rows["master_holds"]["held"]) == (10_000, 10_000)
        assert rows["worker_holds"]["live"] == 600 + 3200
        assert 3000 <= rows["worker_holds"]["lost"] <= 3200  # a register may still hold the last
    assert "--all adds" in heaptally("holders", host.pid).stdout


def test_every_command_that_reads_a_heap_takes_the_flag():
    commands = re.findall(r"^  (\w+)  +\w", heaptally("--help").stdout.split("Examples")[0], re.M)
    without = {name for name in commands if " --all " not in heaptally(name, "--help").stdout}
    # `check` takes in every process of its command anyway, and the other two read no heap.
    assert without == {"check", "ps", "rate", "why"}


def test_info_lists_the_processes(host):
    info = heaptally_json("info", "--all", "--focus", "_holds", host.pid)
    assert [(entry["pid"], entry["total"]) for entry in info["processes"]] == list(
        zip([host.pid, *host.workers], [10_000, 100, 200, 300]))
    assert info["memory"]["total"] == sum(entry["resident_bytes"] for entry in info["processes"])
    assert re.search(rf"^ *{host.workers[0]} +100 B .* service$",
                     heaptally("info", "--all", host.pid).stdout, re.M)


def test_a_sum_of_peaks_is_a_peak():
    with service(rate="4K") as host:
        host.do(0, "hold", 1, MIB)
        host.do("spawn")
        host.do(1, "hold", 2, MIB)
        host.do(1, "drop", 2)
        heaptally("dump", "--all", "--peak", host.pid, "-o", "peaks.pb.gz")
    assert held("peaks.pb.gz") == (MIB, 2 * MIB)
    assert heaptally_json("top", "peaks.pb.gz")["low"] is None
    assert Profile("peaks.pb.gz").types[0] == "alloc_objects"
    assert "no sample type" in refusal("top", "-t", "alloc_space", "peaks.pb.gz")
    assert "peak" in refusal("leaks", "peaks.pb.gz")


@needs_root
def test_a_process_that_cannot_be_read_is_reported(public_folder, public_library):
    """Root's shell has a child that runs as nobody, and nobody asks."""
    program, command = (shutil.copy(path, public_folder)
                        for path in (build_host("service.c"), COMMAND))
    script = f"""setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups \
                 env LD_PRELOAD={public_library} HEAPTALLY_RATE=1 {program}; exit"""
    with started("sh", "-c", script) as shell:
        Puppet(shell).do(0, "hold", 1, 123)
        report = run(command, "top", "--all", shell.pid, user=NOBODY, group=NOBODY, cwd="/").stdout
    assert "123 B" in report and "1 more of the processes could not be read" in report


def test_ages_hold_across_processes(host):
    assert held("--all", "--younger-than", "1h", host.pid) == (10_000, 600)
    assert held("--all", "--older-than", "1h", host.pid) == (0, 0)


def test_a_window_takes_in_every_process(host):
    with started(COMMAND, "dump", "--all", host.pid, "--seconds", "1h", "-o", "window.pb.gz",
                 stderr=subprocess.PIPE) as watcher:
        assert "watching 4 processes" in watcher.stderr.readline()
        host.do(1, "churn", 2, 100)
        host.do(2, "churn", 3, 100)
        host.do(3, "exit")
        watcher.send_signal(signal.SIGINT)
        assert watcher.wait() == 0 and "1 of the processes" in watcher.stderr.read()
    assert flats("-t", "alloc_space", "window.pb.gz") == {"churn": 500}


def test_watch_follows_workers_as_they_come(host):
    with started(COMMAND, "top", "--all", "--watch", "--interval", "20ms", host.pid) as watcher:
        assert "(4 processes)" in watcher.stdout.readline()
        host.do("spawn")
        assert any("(5 processes)" in line for line in watcher.stdout)


def test_without_the_flag_a_report_notes_the_others(host):
    def warnings(*arguments):
        return " ".join(heaptally_json(*arguments)["warnings"])

    for command in ("top", "leaks", "info", "tags"):
        assert "--all adds its 3 profiled descendants" in warnings(command, host.pid)
    assert "--all" in heaptally("dump", host.pid, "-o", "one.pb.gz").stderr
    assert "--all" not in warnings("top", "one.pb.gz") + warnings("top", host.workers[0])
    dump_each(host, 0, 0)
    assert "dumps of others" not in warnings("top", "dumps")
    dump_each(host, 1, 0, 0, 0, 0, 0)
    for command in ("top", "diff"):
        assert "dumps of others too; --all" in warnings(command, "dumps")


def test_a_supervisor_need_not_be_profiled():
    script = f"LD_PRELOAD={LIBRARY} HEAPTALLY_RATE=1 {build_host('service.c')}; true"
    with started("sh", "-c", script) as shell:
        print("0 hold 1 123", file=shell.stdin, flush=True)
        shell.stdout.readline(), shell.stdout.readline()
        assert held("--all", shell.pid) == (123, 0)
        assert "use --all" in refusal("top", shell.pid)
    with started("cat") as plain:
        assert "neither it nor any descendant" in refusal("top", "--all", plain.pid)


def test_with_no_operand_it_reads_every_profiled_process():
    """In a pid namespace, where only the test's own processes can be seen."""
    hosts = "".join(f"""
        (echo 0 hold 1 {size}; echo spawn; echo 1 hold 1 7; exec sleep 1000) |
            LD_PRELOAD={LIBRARY} HEAPTALLY_RATE=1 {build_host('service.c')} > {size}.out &
        until [ "$(cat {size}.out 2>/dev/null | wc -l)" = 4 ]; do sleep 0.02; done"""
                    for size in (100, 2000))
    script = f"""{COMMAND} top --all 2> none.txt; {hosts}
        {COMMAND} top --all --json > top.json && {COMMAND} dump --all && {COMMAND} leaks --all"""
    done = run(*in_namespaces("--pid", "--fork", "--mount-proc"), "sh", "-c", script)
    assert "no process that you may look at" in Path("none.txt").read_text()
    rows = {row["name"]: row["flat"] for row in json.loads(Path("top.json").read_text())["rows"]}
    assert (rows["master_holds"], rows["worker_holds"]) == (2100, 14)
    assert held("heaptally.service.all.1.pb.gz") == (2100, 14)
    assert "worker_holds" in done.stdout


def metrics_of(server):
    text = server.get("/metrics").body.decode()
    run("promtool", "check", "metrics", input=text)
    return {name: int(value) for name, value in re.findall(r"^heaptally_(.*) (\d+)$", text, re.M)}


def test_served_totals_never_fall_as_workers_come_and_go(host):
    with serving(host.pid, "--all") as server:
        scraper = Scraper(server)
        first = scraper.scrape()
        assert first.total("inuse_space", "master_holds") == 10_000
        assert {key for sample in first.samples for key in sample.labels} == {"program"}
        before = metrics_of(server)
        assert before['site_live_bytes{site="worker_holds"}'] == 600 and before["processes"] == 4

        host.do(3, "kill")
        host.do(2, "exit")
        host.do("spawn")
        host.do(4, "hold", 1, 7)
        assert scraper.scrape().total("inuse_space", "worker_holds") == 107
        assert (scraper.allocated["worker_holds"], scraper.allocated["churn"]) == (607, 5000)
        assert metrics_of(server)["allocated_bytes_total"] == before["allocated_bytes_total"] + 7
        assert server.profile(f"heap?pid={host.pid}").total(leaf="worker_holds") == 0
        assert "pid" in server.profile("heap?full=1").samples[0].labels
        assert server.get("/").status == 200


def test_prometheus_scrapes_a_service_with_the_manuals_configuration(host):
    Path("token").write_text("sesame\n")
    port = free_port()

    def live_bytes():
        query = "query=" + quote('heaptally_site_live_bytes{site="worker_holds"}')
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as link:
            link.request("GET", f"/api/v1/query?{query}")
            reply = link.getresponse()
            time.sleep(0.2)  # it takes Prometheus seconds to find its targets
            return reply.status == 200 and json.load(reply)["data"]["result"]

    with serving(host.pid, "--all", "--token-file", "token") as server:
        Path("prometheus.yml").write_text(
            code_block("continuous.md", "Prometheus", "yaml").replace("6060", str(server.port))
            .replace("/etc/heaptally/", "").replace("15s", "2s"))
        with started("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                     f"--web.listen-address=127.0.0.1:{port}", env=agent_environment()):
            wait_for(lambda: is_listening(port), "Prometheus")
            [series] = wait_for(live_bytes, "a scrape")
    assert series["value"][1] == "600"


def test_a_ledger_file_gives_the_last_allocations_of_a_worker():
    Path("ledgers").mkdir()
    with service(ledger="ledgers") as host, serving(host.pid, "--all") as server:
        host.do(0, "churn", 1, 1000)
        host.do("spawn")
        scraper = Scraper(server)
        scraper.scrape()
        host.do(1, "churn", 3, 100)
        host.do(1, "exit")
        for _ in range(2):  # it takes a whole scan to be sure that the run has not moved
            scraper.scrape()
        assert scraper.allocated["churn"] == 1300


def test_rows_keep_their_addresses_when_the_first_process_of_a_program_ends():
    with serving(".", "--all") as server:
        scraper = Scraper(server)
        with puppet(ledger=".") as first, puppet(ledger=".") as second:
            first.do("first", 1, 100)
            second.do("first", 1, 20)
            assert scraper.scrape().total(leaf="hold_first") == 120
            first.kill()
            second.do("first", 1, 3)
            assert scraper.scrape().total(leaf="hold_first") == 23
        assert scraper.allocated["hold_first"] == 123


def test_serve_says_when_it_shows_only_the_master(host):
    with serving(host.pid) as server:
        server.wait_to_say("--all serves their sum")


def test_a_served_window_and_rate_cover_every_worker(host):
    with serving(host.pid, "--all", "--allow-rate") as server:
        window = server.ask("/debug/pprof/allocs?seconds=2&rate=2")
        wait_for(lambda: heaptally("rate", host.workers[2]).stdout == "2\n" or has_reply(window))
        while not has_reply(window):
            for number in (1, 3):
                host.do(number, "hold", 1, 4096)
        profile = Profile(reply_on(window).body)
    assert profile.total("alloc_space", "worker_holds") % 4096 == 0 < profile.total("alloc_space")
    assert profile.total("alloc_space", "master_holds") == 0 and profile.period == 2


def has_reply(connection):
    return select.select([connection.sock], [], [], 0.02)[0]


def test_a_served_directory_is_summed(host):
    dump_each(host, 0, 1, 2, 3, 1)
    with serving("dumps", "--all") as server:
        assert server.profile().total(leaf="worker_holds") == 600
        assert server.profile().total(leaf="master_holds") == 10_000
        assert server.get("/").status == 200


def test_push_sends_inherited_memory_once(host):
    with Pyroscope() as store:
        push_once(host.pid, store, "--all")
    assert {upload.labels["pid"] for upload in store.uploads} == {
        str(pid) for pid in (host.pid, *host.workers)}
    for kind in ("inuse_space", "alloc_space"):
        assert store.total(kind, "master_holds") == 10_000
        assert store.total(kind, "worker_holds") == 600


def test_the_agents_follow_every_process_with_no_operand():
    """In a pid namespace, where only the test's own processes can be seen."""
    script = f"""{COMMAND} serve --all --listen 127.0.0.1:0 &
        LD_PRELOAD={LIBRARY} HEAPTALLY_RATE=1 {build_host('service.c')}
        """
    inside = [*in_namespaces("--pid", "--fork", "--mount-proc", "--kill-child"), "sh", "-c", script]
    with open("log", "w") as log, started(*inside, stderr=log) as process:
        host, server = Puppet(process), Agent(process, Path("log"))
        host.do("spawn")
        host.do(1, "hold", 1, 55)
        assert server.profile().total(leaf="worker_holds") == 55


@pytest.mark.parametrize("wrapper", [["timeout", "100"], ["sh", "-c", '"$0"; exit']])
def test_the_dump_of_a_wrapper_says_that_the_work_was_in_a_child(wrapper):
    orders = {"input": "0 hold 20 1000000\n"}
    heaptally("run", "-o", "wrapper.pb.gz", "--", *wrapper, build_host("service.c"), **orders)
    assert "work may have been in a child" in heaptally("top", "wrapper.pb.gz").stdout
    heaptally("run", "--rate", 1, "--at-exit", "-o", "dumps/", "--", *wrapper,
              build_host("service.c"), **orders)
    assert held("--all", "dumps") == (20_000_000, 0)
    assert "child" not in heaptally("top", "--all", "dumps").stdout


def test_the_dump_of_a_master_says_that_it_has_workers(host):
    dump_each(host, 0)
    for command in ("top", "leaks"):
        assert "child processes were running" in heaptally(command, "dumps").stdout
    dump_each(host, 1)
    assert "child" not in (heaptally("leaks", "dumps").stdout
                           + heaptally("merge", "dumps", "-o", "sum.pb.gz").stderr)


@needs_root
def test_nginx_workers_that_drop_root_write_dumps_and_are_summed(public_folder):
    folder = public_folder / "new/dumps"
    # Each worker allocates a few MiB for its connections.
    nginx = nginx_command(public_folder, free_port(), workers=4, connections=20000,
                          main="user nobody nogroup;")

    def by_pid(source):
        done = heaptally("top", "--all", "--json", "--by", "pid", "--tagfocus", "bytes=1mb:",
                         source, status=None)
        return done.stdout and {row["name"]: row["flat"] for row in json.loads(done.stdout)["rows"]}

    def has_four_whole_workers(rows):
        return len(rows) == 4 and len(set(rows.values())) == 1 and min(rows.values()) > 5 * MIB

    with started(COMMAND, "run", "--rate=1", "--interval=100ms", "--out", f"{folder}/", "--",
                 *nginx, umask=0o077) as master:
        wait_for(lambda: has_four_whole_workers(rows := by_pid(folder))
                 and rows == by_pid(master.pid), "the dumps of four workers")
        roots = next(folder.glob(f"*.{master.pid}.*"))
        for act in (["rm", "-f", roots], ["ln", "-sf", "/dev/null", roots]):
            run(*act, user=NOBODY, status=1, cwd="/")


@needs_root
def test_run_says_when_only_root_can_write_where_the_dumps_go(public_folder):
    (public_folder / "closed").mkdir(0o755)
    assert "drops root" in heaptally("run", "-o", public_folder / "closed", "--", "true").stderr
    assert (public_folder / "closed").stat().st_mode & 0o7777 == 0o755
    assert "drops root" not in heaptally("run", "-o", public_folder, "--", "true").stderr
