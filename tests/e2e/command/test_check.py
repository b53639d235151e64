"""`heaptally check`. tests/suites/test_leak_check.py compares it with valgrind."""
import gzip
import re
import signal
import subprocess
from pathlib import Path

import pytest

from scans import check
from support import COMMAND, HOSTS, build_host, environment, heaptally, refusal, started

SOURCE = "holders/endings.cc"
ORDERS = {("shop::lose_order", True): 3 * 24, ("make_payload", False): 3 * 5000}


def endings(*steps):
    return [build_host(SOURCE), *steps]


def losses(report):
    return {(loss["name"], loss["direct"]): loss["bytes"] for loss in report["losses"]}


def line_of(what):
    lines = (HOSTS / SOURCE).read_text().splitlines()
    return 1 + next(number for number, line in enumerate(lines) if f"line of the {what}" in line)


def test_direct_losses_come_first_with_whole_stacks_and_lines():
    done = heaptally("check", "--", *endings("keep", "lose"), status=1)
    assert done.stdout == ""
    direct, indirect = re.findall(r"^(\S.*), allocated at\n((?:    .*\n)+)", done.stderr, re.M)
    assert direct[0] == "72 B in 3 objects lost directly"
    assert re.match(rf"    shop::lose_order  \S+/endings.cc:{line_of('order')}\n", direct[1])
    assert indirect[0] == "14.6 KiB in 3 objects lost indirectly"
    assert f"endings.cc:{line_of('payload')}\n" in indirect[1]
    assert re.search(r"shop::lose_order.*\n.*take_step.*\n +main .*\n(.*\n)* +_start", indirect[1])
    assert "14.7 KiB lost in 6 objects (72 B directly)" in done.stderr.splitlines()[-1]


def test_json_has_the_rows_of_holders():
    report = check(*endings("keep", "lose"))
    assert (report["lost"], report["lost_directly"], report["complete"]) == (15072, 72, True)
    [row] = [row for row in report["rows"] if row["name"] == "make_payload"]
    assert (row["live"], row["lost"], row["doubtful"], row["held"]) == (20000, 15000, 0, 5000)
    assert [(holder["root"], holder["bytes"]) for holder in row["holders"]] == [("g_kept", 5000)]


def test_a_cycle_has_one_direct_loss():
    direct, indirect = check(*endings("cycle"))["losses"]
    assert direct["direct"] and direct["in_cycle"] and not indirect["direct"]
    assert direct["objects"] == indirect["objects"] == 1


def test_the_stack_of_a_joined_thread_hides_nothing():
    assert losses(check(*endings("lose-in-thread"))) == {("lose_in_thread", True): 77}


@pytest.mark.parametrize("ending", ["return", "_exit", "fail", "term", "exit-in-thread"])
def test_every_ending_is_scanned_with_what_other_threads_hold(ending):
    assert losses(check(*endings("hold-in-threads", "lose", "wipe", ending))) == ORDERS


def test_threads_that_are_slow_to_end_do_not_take_the_memory_from_the_scan():
    for _ in range(10):
        steps = endings("idle-threads", "lose", "wipe", "exit-in-thread")
        assert losses(check("nice", "-n", 19, *steps)) == ORDERS


@pytest.mark.parametrize("ending", ["return", "_exit", "fail"])
def test_stale_words_in_the_frames_of_exit_hide_nothing(ending):
    assert losses(check(*endings("litter", ending))) == {("litter_the_stack", True): 55}


def test_the_end_of_the_last_thread_is_scanned():
    assert losses(check(*endings("lose", "wipe", "pthread_exit"))) == ORDERS


def test_only_the_last_program_of_a_process_counts():
    report = check(*endings("hold-in-threads", "cycle", "exec-in-thread", "lose"))
    assert losses(report) == ORDERS


@pytest.mark.parametrize("ending, status", [("return", 0), ("fail", 7), ("term", -signal.SIGTERM)])
def test_with_nothing_lost_it_ends_as_the_command_did(ending, status):
    done = heaptally("check", "--", *endings("keep", "hold-in-threads", ending), status=status)
    assert "nothing was lost" in done.stderr
    assert list(Path().iterdir()) == []


def test_the_command_keeps_its_input_output_and_settings():
    done = heaptally("check", "-o", "report", "--", "sh", "-c", 'read a; echo "$a $MALLOC_CONF"',
                     input="hello\n", env=environment(MALLOC_CONF="narenas:1"))
    assert (done.stdout, done.stderr) == ("hello junk:free,narenas:1\n", "")
    assert "nothing was lost" in Path("report").read_text()


def test_a_signal_is_passed_on_and_the_server_is_still_checked():
    with started(COMMAND, "check", "--", *endings("lose", "wait"),
                 stderr=subprocess.PIPE) as checker:
        assert checker.stdout.readline() == "waiting\n"
        checker.terminate()
        assert checker.wait() == 1
        assert "72 B in 3 objects" in checker.stderr.read()


def test_children_are_checked_when_asked_and_answer_only_for_their_own():
    alone = check(*endings("fork"), status=0)
    assert any("--children" in warning for warning in alone["warnings"])
    report = check("sh", "-c", '"$@"; true', "sh", *endings("lose", "fork"), flags=["--children"])
    assert report["processes"] == 3 and report["warnings"] == []
    assert len(report["losses"]) == 3
    assert losses(report) == ORDERS | {("lose_in_child", True): 333}
    assert len({loss["pid"] for loss in report["losses"]}) == 2


def test_a_child_that_outlives_the_command_is_mentioned_and_let_go():
    script = "mkfifo up go done; (echo >up; read a <go; echo on >done) >/dev/null 2>&1 & read a <up"
    report = check("sh", "-c", script, flags=["--children"], status=0)
    Path("go").write_text("\n")
    assert Path("done").read_text() == "on\n"
    assert report["warnings"] == ["1 child process outlived the command, and went unchecked"]


@pytest.mark.parametrize("pattern, left", [
    ("lose_order", {}),
    ("^shop::lose_order$", {}),
    ("shop::*_order(int)", {}),
    ("endings.cc", {}),
    ("/endings$", {}),
    ("make_payload", {("shop::lose_order", True): 72}),
    ("^lose_order", ORDERS),
    ("shop::lose_[o]rder", ORDERS),
])
def test_suppressions(pattern, left):
    Path("known").write_text(f"leak:{pattern}\n")
    report = check(*endings("lose"), flags=["--suppressions", "known"], status=int(bool(left)))
    assert losses(report) == left
    assert report["suppressions"][0]["bytes"] == 15072 - sum(left.values())


def test_what_hangs_from_a_suppressed_leak_is_suppressed_too():
    Path("known").write_text("leak:^first_of_cycle$\n")
    done = heaptally("check", "--suppressions", "known", "--", *endings("cycle"))
    assert re.search(r"suppressed \d+ B in 1 object by leak:\^first_of_cycle\$", done.stderr)


def test_a_suppression_file_as_people_save_it():
    text = b"\xef\xbb\xbf# known\r\n\r\n  LEAK: lose_order \r\nleak:lose_cycle"
    Path("known").write_bytes(text)
    Path("known.gz").write_bytes(gzip.compress(text))
    Path("known.cr").write_bytes(text.replace(b"\n", b""))
    for path in "known", "known.gz", "known.cr":
        check(*endings("lose", "cycle"), flags=["--suppressions", path], status=0)


@pytest.mark.parametrize("text, cause", [
    ("leak:a\nrace:b\n", "known:2: expected leak:PATTERN"), ("leak:\n", "known:1: expected"),
    ("leak:" + "a" * 5000, "4096 bytes"), ("leak:a".encode("utf-16").decode("latin-1"), "known:1")])
def test_a_bad_suppression_file_is_refused_before_the_run(text, cause):
    Path("known").write_text(text, encoding="latin-1")
    assert cause in refusal("check", "--suppressions", "known", "--", "touch", "ran")
    assert not Path("ran").exists()


def test_what_could_not_be_checked_is_no_all_clear():
    static = build_host("holders/special.c", "-static")
    for argv, env, cause in [
            ([static, "plain"], None, "statically linked"),
            (["env", "-i", "true"], None, "without libheaptally.so"),
            (endings("many"), environment(HEAPTALLY_MEMORY="1M"), "did not fit HEAPTALLY_MEMORY")]:
        done = heaptally("check", "--", *argv, status=2, env=env, input="")
        assert cause in done.stderr and "nothing was lost" not in done.stderr


def test_a_command_that_cannot_start():
    assert "command not found" in heaptally("check", "--", "no-such-program", status=127).stderr
    assert "missing/report" in refusal("check", "-o", "missing/report", "--", "touch", "ran")
    assert not Path("ran").exists()
