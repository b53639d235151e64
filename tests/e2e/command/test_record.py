"""`heaptally record`, on programs whose times are known."""
import json
import os
import random
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from agents import agent
from pprof_file import Profile
from pprof_oracle import pprof
from recording import (MS, cpu_time_ns, is_within_sampling_error, need_perf_events, record_command,
                       recording, whole_share)
from support import (COMMAND, TIME_LIMIT, build_host, environment, heaptally, heaptally_json,
                     profiled, refusal, run, started, wait_for)

FAST = ("--frequency", 499)
FAST_PERIOD = 10**9 // 499
FRAME_POINTERS = pytest.mark.parametrize("flags", [(), ("-fno-omit-frame-pointer",), ("-O0",)],
                                         ids=["plain", "frame_pointers", "unoptimised"])


def wait_for_cpu_time(pid, ns):
    goal = cpu_time_ns(pid) + ns
    wait_for(lambda: cpu_time_ns(pid) >= goal, "the host to compute")


@FRAME_POINTERS
def test_known_shares_of_cpu_time_are_found(flags):
    need_perf_events()
    host = build_host("time/cpu_shares.c", *flags)
    profile, printed = record_command("cpu", *FAST, "--", host, 1000)
    assert (profile.types, profile.period) == (["samples", "cpu"], FAST_PERIOD)
    total = profile.total("cpu")
    truth = json.loads(printed)
    for name, ns in truth.items():
        share = ns / sum(truth.values())
        assert is_within_sampling_error(profile.total("cpu", under=name), share * total,
                                        FAST_PERIOD), name
    assert profile.total("cpu", under="third", thread="worker") == \
        profile.total("cpu", under="third")
    assert whole_share(profile) >= 0.95
    used, unexplained = (int(profile.facts[key]) for key in ("cpu_used", "cpu_unexplained"))
    assert used >= 0.95 * sum(truth.values()) and unexplained == max(0, used - total)
    assert unexplained < used / 2


def test_children_are_recorded_only_when_asked_for():
    need_perf_events()
    host = build_host("time/cpu_shares.c")
    alone, _ = record_command("cpu", *FAST, "--", host, 400, "fork")
    assert alone.total("cpu", under="half") > 0 == alone.total("cpu", under="fifth")
    assert "--all" in alone.warnings[-1]
    both, _ = record_command("cpu", "--all", *FAST, "--", "sh", "-c", f"{host} 400 fork; true")
    pids = [{sample.labels["pid"] for sample in both.samples if name in sample.stack}
            for name in ("half", "fifth")]
    assert [len(each) for each in pids] == [1, 1] and pids[0] != pids[1]
    assert both.total("cpu", under="fifth", program="cpu_shares") > 0
    assert whole_share(both) >= 0.95


def test_time_that_no_sample_stands_for_is_stated():
    need_perf_events()
    record_command("cpu", "--frequency", 19, "--", build_host("time/brief_threads.c"))
    report = heaptally_json("top", "time.pb.gz")
    assert report["cpu_unexplained_ns"] == report["cpu_used_ns"] - report["total"] > 150 * MS
    assert "do not explain" in heaptally("top", "time.pb.gz").stdout


def test_a_new_thread_is_found_among_many():
    profile, _ = record_command("wall", "--", build_host("time/brief_threads.c"))
    assert profile.total("wall", under="doze", thread="last") > 0
    assert profile.total("wall", under="doze", thread="idle") > 200 * 300 * MS


def test_a_stripped_function_is_one_row_and_can_be_named_later():
    need_perf_events()
    host = build_host("time/cpu_shares.c")
    run("strip", "-o", "stripped", host)
    record_command("cpu", *FAST, "--", "./stripped", 400)
    [start] = re.findall(r"^0*(\w+) t half$", run("nm", host).stdout, re.MULTILINE)
    bare = heaptally_json("top", "--raw", "time.pb.gz")["rows"][0]
    named = heaptally_json("top", "--raw", "--debug-dir", host.parent, "time.pb.gz")["rows"][0]
    assert (bare["name"], named["name"]) == (f"stripped+0x{start}", "half")
    assert bare["flat"] == named["flat"]


@pytest.mark.parametrize("kind", ["cpu", "wall"])
def test_labels_on_short_scopes_are_right(kind):
    need_perf_events()
    with started(build_host("time/short_scopes.c"), env=profiled(labels="zone=a")) as host:
        host.stdout.readline()
        with recording(host.pid, kind, "--frequency", 997):
            wait_for_cpu_time(host.pid, 700 * MS)
    profile = Profile("time.pb.gz")
    for tenant in ("red", "blue"):
        samples = profile.total("samples", under=f"for_{tenant}")
        right = profile.total("samples", under=f"for_{tenant}", tenant=tenant, stage="serve",
                              zone="a", thread="alternate")
        assert samples > 100 and right >= 0.97 * samples
    assert not any("left" in sample.labels for sample in profile.samples)
    if kind == "wall":
        assert profile.total("wall", under="main") == \
            profile.total("wall", under="main", stage="wait", state="waiting") > 0


def test_a_forked_worker_keeps_its_labels():
    need_perf_events()
    with started(build_host("time/short_scopes.c"), "fork", env=profiled()) as host:
        host.stdout.readline()
        worker = int(Path(f"/proc/{host.pid}/task/{host.pid}/children").read_text())
        wait_for_cpu_time(worker, 10 * MS)
        with recording(host.pid, "cpu", "--all", "--frequency", 997):
            wait_for_cpu_time(worker, 300 * MS)
    profile = Profile("time.pb.gz")
    right = profile.total("samples", under="for_red", tenant="red", pid=str(worker))
    assert right >= 0.97 * profile.total("samples", under="for_red") > 0


def test_the_ring_of_labels_goes_when_the_recorder_is_killed():
    def mapped_bytes():
        return int(Path(f"/proc/{host.pid}/statm").read_text().split()[0])

    with started(build_host("time/short_scopes.c"), env=profiled()) as host:
        host.stdout.readline()
        wait_for_cpu_time(host.pid, 20 * MS)
        before = mapped_bytes()
        with agent("record", "--kind", "contention", host.pid) as recorder:
            wait_for(lambda: mapped_bytes() > before, "the ring")
            recorder.end(-signal.SIGKILL, signal.SIGKILL)
        wait_for(lambda: mapped_bytes() == before, "the lease to run out")


@FRAME_POINTERS
def test_known_sleeps_are_found(flags):
    host = build_host("time/known_waits.c", *flags)
    profile, printed = record_command("wall", *FAST, "--", host, 12)
    truth = json.loads(printed)
    assert profile.types == ["samples", "wall"]
    # A thread that has been woken and has no processor yet has no stack either.
    queued = profile.total("wall", leaf="[runnable]")
    for name in ("sleep_long", "sleep_short", "want_mutex", "want_rwlock"):
        measured = profile.total("wall", under=name, state="waiting")
        nearest = min(max(truth[name], measured), measured + queued)
        assert is_within_sampling_error(nearest, truth[name], FAST_PERIOD), name
    assert is_within_sampling_error(profile.total("wall", thread="sleeper", state="running"),
                                    12 * 15 * MS, FAST_PERIOD)
    assert whole_share(profile) >= 0.95


def test_waits_for_locks_are_contention_and_idle_waits_are_not():
    host = build_host("time/known_waits.c")
    profile, printed = record_command("contention", *FAST, "--", host, 12)
    truth = json.loads(printed)
    assert profile.types == ["contentions", "delay"]
    for lock in ("mutex", "rwlock"):
        measured = profile.total("delay", under=f"want_{lock}", lock=lock, thread="waiter")
        assert is_within_sampling_error(measured, truth[f"want_{lock}"], FAST_PERIOD), lock
        assert profile.total("delay", lock=lock, owner="holder") >= 0.75 * measured
        assert 6 <= profile.total("contentions", under=f"want_{lock}") <= 12
    assert {sample.labels["thread"] for sample in profile.samples} <= {"waiter", "holder"}
    report = heaptally_json("top", "time.pb.gz")
    assert report["low"] < report["total"] < report["high"]
    assert [row["name"] for row in report["rows"][:2]] == ["want_mutex", "want_rwlock"]


def test_rusts_own_mutex_is_contention_too():
    profile, _ = record_command("contention", "--", build_host("time/waits_in_rust.rs"))
    assert profile.total("delay", under="want_mutex", lock="mutex") > 0.9 * profile.total("delay")


def test_a_deadlock_shows_who_waits_for_whom():
    def threads_once_settled():
        done = heaptally("record", "--kind", "threads", host.pid, "-o", "threads.pb.gz")
        running = Profile("threads.pb.gz").total("goroutine", state="running")
        return done if running == 1 else None

    with started(build_host("time/deadlock.c")) as host:  # not under heaptally
        host.stdout.readline()
        said = wait_for(threads_once_settled, "all threads to block").stderr
    waits = heaptally_json("top", "threads.pb.gz")["waits"]
    assert [re.sub(r" \(\d+\)", "", wait) for wait in waits] == [
        "deadlock: transfer waits in transfer for a read-write lock held by audit",
        "deadlock: audit waits in audit for a mutex held by transfer",
        "patient waits in wait_a_day for a mutex held by transfer",
        "robust waits in take for a mutex held by deadlock",
        "inheriting waits in take for a mutex held by deadlock",
        "joiner waits in join to join transfer",
    ]
    assert all(wait in said for wait in waits)
    profile = Profile("threads.pb.gz")
    assert profile.total("goroutine") == 14
    [pool] = [sample for sample in profile.samples if "wait_for_work" in sample.stack]
    assert (pool.values, pool.labels) == ({"goroutine": 5}, {"thread": "pool", "state": "waiting"})
    assert profile.total("goroutine", under="spin") == 1 or "perf events" in profile.warnings[0]
    assert "wait_for_work" in pprof("-top", "-cum", "threads.pb.gz")


def test_a_stopped_process_is_shown_as_stopped():
    def is_all_stopped():
        heaptally("record", "--kind", "threads", host.pid, "-o", "threads.pb.gz")
        return Profile("threads.pb.gz").total("goroutine", state="stopped") == 14

    with started(build_host("time/deadlock.c")) as host:
        host.stdout.readline()
        host.send_signal(signal.SIGSTOP)
        wait_for(is_all_stopped, "all threads to stop")
    assert Profile("threads.pb.gz").total("goroutine", thread="spinner") == 1


def test_no_call_is_cut_short_even_if_recorders_are_killed():
    chance = random.Random(1)
    with started(build_host("time/undisturbed.c"), env=profiled()) as host:
        host.stdout.readline()
        with recording(host.pid, "wall", "--frequency", 1999):
            for kind in ["cpu", "wall", "threads", "contention"] * 4:
                with agent("record", "--kind", kind, "--frequency", 1999, host.pid) as victim:
                    time.sleep(chance.uniform(0, 0.1))
                    victim.process.kill()
        calls, _ = host.communicate("\n", TIME_LIMIT)
    assert host.returncode == 0 and int(calls) > 10
    profile = Profile("time.pb.gz")
    assert profile.total("wall", under="epoll_wait", step="wait") > 0


@pytest.mark.parametrize("kind", ["cpu", "wall"])
def test_a_recording_follows_an_exec_and_ends_with_the_host(kind):
    if kind == "cpu":
        need_perf_events()
    with started(build_host("time/undisturbed.c"), "exec", env=profiled()) as host:
        host.stdout.readline()
        with agent("record", "--kind", kind, *FAST, host.pid) as recorder:
            recorder.wait_to_say("recording process")
            host.communicate("\n", TIME_LIMIT)
            recorder.end()
    assert host.returncode == 0
    profile = Profile(f"{kind}.undisturbed.{host.pid}.1.pb.gz")
    assert profile.total(kind, under="after_exec") > 100 * MS


def test_a_command_keeps_its_streams_its_status_and_its_life():
    words = ["record", "--kind", "wall", "-o", "time.pb.gz"]
    done = heaptally(*words, "--", "sh", "-c", "cat; exit 7", status=7, input="hello")
    assert done.stdout == "hello" and Profile("time.pb.gz").facts["reason"] == "record"
    assert "command not found" in heaptally(*words, "--", "no-such-program", status=127).stderr
    preloads = [heaptally(*words, *flags, "--", "env").stdout.count("libheaptally")
                for flags in ([], ["--no-preload"])]
    assert preloads == [1, 0] and os.listdir() == ["time.pb.gz"]
    with agent(*words, "--seconds", "50ms", "--", "cat") as recorder:
        recorder.wait_to_say("wrote")
        assert recorder.process.communicate("still here", TIME_LIMIT)[0] == "still here"
    with agent(*words, "--", "sh", "-c", "echo; exec cat") as recorder:
        recorder.process.stdout.readline()
        recorder.end(-signal.SIGTERM, signal.SIGTERM)
        assert "wrote" in recorder.log()


def test_where_perf_events_are_refused_it_says_what_is_needed():
    words = [build_host("time/without_perf.c"), COMMAND, "record", "-o", "time.pb.gz"]
    done = run(*words, "--", "touch", "ran", status=2)
    assert "perf events" in done.stderr and (os.geteuid() != 0 or "sudo" not in done.stderr)
    assert not os.listdir()
    run(*words, "--kind", "wall", *FAST, "--", build_host("time/known_waits.c"), 3)
    profile = Profile("time.pb.gz")
    assert "perf events" in profile.warnings[0]
    assert profile.total("wall", leaf="[running]") > 30 * MS
    assert profile.total("wall", under="sleep_long") > 100 * MS


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start processes of two users")
def test_an_ordinary_user_records_only_their_own(public_folder):
    need_perf_events()
    nobody = {"user": 65534, "group": 65534, "cwd": public_folder, "env": environment()}
    command, host = (shutil.copy(path, public_folder)
                     for path in (COMMAND, build_host("time/cpu_shares.c")))
    with started("cat") as foreign:
        for kind in "cpu", "wall":
            refused = run(command, "record", "--kind", kind, foreign.pid, status=2, **nobody)
            assert re.search("use sudo|on the host", refused.stderr)
    level = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    done = run(command, "record", "--no-preload", "-o", "own.pb.gz", "--", host, 300,
               status=0 if level <= 2 else None, **nobody)
    assert ("perf_event_paranoid" in done.stderr) == (level >= 2)
    assert done.returncode or Profile(public_folder / "own.pb.gz").total("cpu", under="half") > 0


@pytest.mark.parametrize(("words", "cause"), [
    (["--kind", "heap", "--", "true"], "cpu"),
    (["--seconds", "0", "--", "true"], "more than 0"),
    (["--frequency", "0", "--", "true"], "1 to 10000"),
    (["--kind", "threads", "--", "true"], "--seconds"),
    (["-o", "-", "--", "true"], "the command's"),
])
def test_bad_requests_are_refused(words, cause):
    assert cause in refusal("record", *words)


def test_a_process_that_has_gone_is_refused():
    with started("true") as gone:
        gone.wait()
    assert "no such process" in refusal("record", gone.pid)
