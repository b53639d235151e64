"""`heaptally holders` and `dump --holders`, on programs whose holders are known."""
import os
import platform
import pty
import re
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from fixtures import LEDGER, PROFILE, smallest_core
from pprof_builder import Builder
from puppet import core_of, status_of, stop
from scans import (ONLY_SITES, UNTUNED, answers_of, is_right, mark, marks_of, scan, sites_in,
                   waiting)
from support import (COMMAND, KIB, MIB, build_host, dump_by_signal, environment, flats, heaptally,
                     heaptally_json, profiled, refusal, run, started, wait_for)

TIME_FIELD = 9
KNOWN = answers_of("known.cc")


def ask(host):
    print(file=host.stdin, flush=True)
    return int(host.stdout.readline())


@pytest.fixture(scope="module")
def known():
    with waiting("known.cc") as host:
        yield host


@pytest.fixture(scope="module")
def known_dump(known, tmp_path_factory):
    path = tmp_path_factory.mktemp("holders") / "known.pb.gz"
    heaptally("dump", known.pid, "--holders", "-o", path)
    return path


def test_every_kind_of_root_and_pointer_gets_its_answer(known):
    rows = scan(known.pid)
    assert [site for site, answer in KNOWN.items() if not is_right(rows[site], answer)] == []
    marks = mark(rows, KNOWN)
    assert marks.falsely_lost == [] and marks.lost_share >= 0.8
    for row in rows.values():
        assert row["live"] == row["lost"] + row["doubtful"] + row["held"]
        sizes = [holder["bytes"] for holder in row["holders"]]
        assert sum(sizes) == row["held"] and sizes == sorted(sizes, reverse=True)
    assert rows["site_cycles"]["lost_in_cycles"] > 0.8 * rows["site_cycles"]["live"]
    assert rows["site_deep_map"]["holders"][0]["chain"] == "Library -> Shelf"
    assert re.fullmatch(r"stack of thread \d+ \(sleeper\)",
                        rows["site_thread_stack"]["holders"][0]["root"])


def test_with_freed_memory_wiped_the_answers_are_sure():
    with waiting("known.cc", malloc_conf="zero:true") as host:
        rows = scan(host.pid)
    marks = mark(rows, KNOWN)
    assert marks.wrong_holders == marks.falsely_lost == []
    assert marks.lost_or_doubtful_share >= 0.99
    assert rows["site_deep_list"]["summary"] == "held only by g_library -> Library -> Shelf"
    for site, pair in [("site_shared", {"g_left", "g_right"}),
                       ("site_browsed_map", {"app::titles", "g_bookmark"})]:
        holder = rows[site]["holders"][0]
        assert {holder["root"], holder["also"]} == pair and not holder["only"]
        assert rows[site]["summary"].startswith("held, likely by ")


@pytest.mark.parametrize("malloc_conf", ["", "zero:true"])
def test_containers_that_the_rules_were_not_tuned_on(malloc_conf):
    results = [marks_of(source, malloc_conf=malloc_conf) for source in UNTUNED]
    wrong = [site for marks in results for site in marks.wrong_holders]
    assert len(wrong) <= 0.1 * sum(marks.held_sites for marks in results), wrong
    for marks in results:
        assert marks.falsely_lost == [] and marks.lost_share >= 0.8
        assert marks.lost_or_doubtful_share >= 0.99 or not malloc_conf


def test_a_sampled_heap_gets_the_same_answers():
    with waiting("known.cc", rate="2K") as host:
        rows = scan(host.pid)
    large = [site for site in rows if rows[site]["live"] > 100 * KIB]
    assert len(large) >= 12
    assert [site for site in large if not is_right(rows[site], KNOWN[site])] == []


def test_a_services_processes_each_get_their_names():
    program = build_host("holders/known.cc")
    run("strip", "-o", "stripped", program)
    script = 'exec 3<&0; ./stripped <&3 & "$0" <&3 & "$0" <&3 & wait'
    with started("sh", "-c", script, program, env=profiled(rate=1)) as shell:
        assert [shell.stdout.readline() for _ in range(3)] == ["0\n"] * 3
        rows = scan(shell.pid, "--all")
    assert len(rows) >= 20
    assert [site for site in rows if not is_right(rows[site], KNOWN[site])] == []


def test_finding_no_loss_in_a_sample_is_no_all_clear():
    with waiting("special.c", "plain", rate="1M") as host:
        assert "a loss of under 3.00 MiB can go unseen" in heaptally("holders", host.pid).stdout


def test_the_table_says_it_in_words(known_dump):
    text = heaptally("holders", known_dump).stdout
    assert re.search(r"^[\d.]+ \w+ lost, [\d.]+ \w+ doubtful, [\d.]+ \w+ held$", text, re.M)
    assert re.search(r"KiB  site_cycles <- main +lost, in cycles", text)
    assert re.search(r"site_deep_map <- main +held.* by g_library -> Library -> Shelf", text)
    assert "--tagfocus held=lost" in heaptally("holders", known_dump, "-n", 1).stdout


def test_the_labels_work_with_the_other_commands(known, known_dump):
    report = heaptally_json("holders", known_dump)
    assert flats(known_dump, "--by", "held") == {
        state: report[state] for state in ("lost", "doubtful", "held")}
    assert flats(known_dump) == flats(known.pid)
    assert flats(known_dump, "--by", "holder", "--focus", "site_interior") == {"g_inside": 50 * 120}
    Builder().write("empty.pb.gz")
    assert re.search(r"\+5.86 KiB .* g_inside",
                     heaptally("diff", "empty.pb.gz", known_dump, "--by", "holder", "-n", 0).stdout)
    tags = run("go", "tool", "pprof", "-tags", known_dump, env=environment(HOME=Path.cwd())).stdout
    assert "g_library" in tags and "[lost, in cycles]" in tags


def test_leaks_adds_a_key_and_keeps_its_verdicts(known, known_dump):
    heaptally("dump", known.pid, "-o", "plain.pb.gz")
    plain, labelled = (sites_in(heaptally_json("leaks", path, *ONLY_SITES))
                       for path in ("plain.pb.gz", known_dump))
    assert {row["holding"] for row in plain.values()} == {None}
    assert {row["verdict"] for row in labelled.values()} <= {"leak", "unclear", "steady"}
    assert labelled["site_cycles"]["holding"]["mostly"] == "lost"
    assert labelled["site_deque"]["holding"]["mostly"] == "held"
    assert labelled["site_deque"]["holding"]["holders"][0]["root"] == "g_backlog"


def test_leaks_tells_a_loss_from_a_growing_holder():
    for number in range(1, 9):
        profile = Builder().set(TIME_FIELD, number * 3600 * 10**9)
        for name, held, holder in [("cache_page", "held", "g_\x1b[2Jcache"),
                                   ("make_session", "lost", "[lost, in cycles]")]:
            profile.sample([name], [number * 1000, number * 64 * MIB] * 2, held=held, holder=holder)
        profile.write(f"{number}.pb.gz")
    text = heaptally("leaks", ".").stdout
    assert re.search(r"leak .* cache_page\n +growing and held only by g_\\x1b\[2Jcache\n", text)
    assert re.search(r"^leak .* make_session\n +lost, in cycles$", text, re.M)


def test_a_stripped_program_has_addresses_for_names_until_its_symbols_are_found():
    def largest_holder(*flags):
        holder = heaptally_json("holders", host.pid, *flags)["rows"][0]["holders"][0]
        assert holder["bytes"] > 0.9 * 5000 * 100
        return holder["root"]

    program = build_host("holders/special.c")
    run("strip", "-o", "stripped", program)
    with started("./stripped", "table", env=profiled(rate=1)) as host:
        host.stdout.readline()
        [address] = re.findall(r"0*(\w+) B g_kept", run("nm", program).stdout)
        assert largest_holder() == f"table at stripped+0x{address}"
        os.unlink("stripped")
        assert largest_holder("--debug-dir", program.parent) == "g_kept"


def test_the_process_notices_nothing(known):
    before = ask(known)
    heaptally("holders", known.pid)
    assert ask(known) == before


@pytest.mark.parametrize("rate", [1, 256])
def test_the_profilers_own_dumps_and_snapshots_hide_no_loss(rate):
    with waiting("special.c", "snapshot", rate=rate) as host:
        dump_by_signal(host.pid)
        row = scan(host.pid)["site_dropped"]
        assert row["lost"] and row["held"] == 0


def test_a_forked_worker_does_not_grow():
    def memory(pid):
        text = Path(f"/proc/{pid}/smaps_rollup").read_text()
        return re.findall(r"^(?:Rss|Private_Dirty): +(\d+)", text, re.M), status_of(pid)["VmPTE"]

    with waiting("special.c", "worker") as host:
        wait_for(lambda: status_of(host.said)["State"].startswith("S"), "the worker to sleep")
        before = memory(host.said)
        assert scan(host.said)["site_kept"]["holders"][0] == {
            "root": "g_kept", "bytes": 32 * MIB, "chain": None, "only": True, "also": None,
            "size": None}
        assert memory(host.said) == before


def test_moving_pointers_are_not_lost():
    """./dev hosts makes 100 scans."""
    with waiting("moving.cc") as host:
        for _ in range(3):
            rows = scan(host.pid)
            assert len(rows) == 6
            assert {site for site, row in rows.items() if row["lost"]} == {"site_lost"}


def test_a_pause_takes_two_passes_and_lets_go():
    with waiting("moving.cc") as host:
        report = heaptally_json("holders", host.pid, "--pause", *ONLY_SITES)
        assert report["passes"] == 2
        assert {row["name"] for row in report["rows"] if row["lost"]} == {"site_lost"}
        for thread in os.listdir(f"/proc/{host.pid}/task"):
            status = status_of(thread)
            assert status["TracerPid"] == "0" and status["State"][0] not in "tT"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 can make a call again")
def test_a_pause_ends_no_wait_even_if_the_command_ignores_its_children():
    with waiting("known.cc") as host:
        heaptally("holders", host.pid, "--pause")
        run("env", "--ignore-signal=CHLD", COMMAND, "holders", host.pid, "--pause")
        print(file=host.stdin, flush=True)
        assert host.stdout.readline() == "0\n"


def test_a_process_can_die_while_a_pause_waits_for_its_last_thread():
    with waiting("special.c", "unstoppable") as host:
        wait_for(lambda: status_of(host.pid)["State"][0] == "D", "the vfork")
        with started(COMMAND, "holders", host.pid, "--pause", stderr=subprocess.PIPE) as scanner:
            wait_for(lambda: status_of(host.said)["State"][0] == "t", "the other thread to stop")
            host.kill()
            assert scanner.wait() == 2 and host.wait() == -signal.SIGKILL


def test_a_pause_sees_registers_and_leaves_a_stopped_process_stopped():
    with waiting("special.c", "register") as host:
        stop(host.pid)
        [holder] = scan(host.pid, "--pause")["site_in_register"]["holders"]
        assert holder["root"].startswith("registers of thread")
        wait_for(lambda: status_of(host.pid)["State"].startswith("T"), "it to stop again")


def test_a_core_dump_gives_the_same_answers():
    with waiting("known.cc") as host:
        core = core_of(host.pid)
    report = heaptally_json("holders", core, *ONLY_SITES)
    rows = sites_in(report)
    assert [site for site in KNOWN if not is_right(rows[site], KNOWN[site])] == ["site_epoll"]
    assert any("epoll" in warning for warning in report["warnings"])
    assert "need a running process" in refusal("holders", core, "--pause")
    os.truncate(core, core.stat().st_size // 2)
    assert "cut off" in refusal("holders", core)
    core.unlink()


@pytest.mark.parametrize("malloc_conf", [
    "tcache:false", "narenas:1,cache_oblivious:false", "slab_sizes:1-4096:2", "retain:false",
    "dss:primary", "percpu_arena:percpu,background_thread:true", "metadata_thp:always,zero:true"])
def test_other_settings_of_jemalloc(malloc_conf):
    marks = marks_of("untuned_c.c", malloc_conf=malloc_conf)
    assert marks.falsely_lost == [] and marks.lost_share >= 0.8 and len(marks.wrong_holders) <= 2


def test_a_setting_that_hides_free_memory_is_refused():
    with waiting("special.c", "plain", malloc_conf="hpa:true", stderr=subprocess.DEVNULL) as host:
        assert "hpa:true" in refusal("holders", host.pid)


def find_handle(pid):
    """The address of the structure that names jemalloc's layout."""
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        if "libheaptally" in line and " rw-p " in line:
            start, limit = (int(word, 16) for word in line.split()[0].split("-"))
            with open(f"/proc/{pid}/mem", "rb") as memory:
                data = os.pread(memory.fileno(), limit - start, start)
            if found := re.search(rb"\0\0[\1-\x20]\0{7}5\.3\.\d\0", data):
                return start + found.start() - 2


@pytest.mark.parametrize("layout, version, cause", [
    (0, b"5.3.0", "damaged"),
    (999, b"6.0.0", "newer than this command"),
    (3 if os.uname().machine == "x86_64" else 1, b"5.3.0", "damaged"),  # the other processor's
])
def test_a_layout_that_is_not_known_is_refused(layout, version, cause):
    with waiting("special.c", "plain") as host, open(f"/proc/{host.pid}/mem", "r+b") as memory:
        os.pwrite(memory.fileno(), struct.pack("<II6s", layout, 0, version),
                  find_handle(host.pid) + 4)
        assert cause in refusal("holders", host.pid)


def test_what_cannot_be_scanned_is_refused(known):
    Path("old_core").write_bytes(smallest_core().ljust(MIB, b"\0"))
    assert "does not say where the heap is" in refusal("holders", "old_core")
    assert "dump --holders" in refusal("holders", PROFILE)
    assert "has a heap to scan" in refusal("dump", LEDGER, "--holders")
    assert "No such file" in refusal("holders", "missing")
    assert "does not run with libheaptally" in refusal("holders", os.getpid())
    assert "does not go with --peak" in refusal("dump", known.pid, "--holders", "--peak")
    assert "go with --holders" in refusal("dump", known.pid, "--pause")
    assert re.search(r"needs at least [\d.]+ MiB of memory, and may take 20.0 MiB",
                     refusal("holders", known.pid, "--scan-memory", "20M"))


def test_a_process_that_ends_meanwhile_gets_no_verdict():
    with waiting("moving.cc") as host, started(
            COMMAND, "holders", host.pid, stderr=subprocess.PIPE) as scanner:
        score = Path(f"/proc/{scanner.pid}/oom_score_adj")
        wait_for(lambda: score.read_text() == "1000\n", "the scan to start")
        host.kill()
        out, error = scanner.communicate()
    # It may have finished first, with all that is held still held.
    assert "has exited" in error if scanner.returncode else out.count("  lost\n") == 1


def test_it_shows_progress_and_an_interrupt_ends_a_pause():
    terminal, its_end = pty.openpty()
    with waiting("special.c", "large", env=profiled()) as host, started(
            COMMAND, "holders", host.pid, "--pause", "-o", "report", stderr=its_end) as scanner:
        os.close(its_end)
        shown = b""
        while b"pass 1: read " not in shown:
            shown += os.read(terminal, 4096)
        scanner.send_signal(signal.SIGINT)
        assert scanner.wait() == -signal.SIGINT
        assert list(Path().iterdir()) == []
        host.stdin.close()
        assert host.wait() == 0
    os.close(terminal)
