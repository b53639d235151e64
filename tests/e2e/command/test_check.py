"""`heaptally check`. tests/suites/test_leak_check.py compares it with valgrind."""
import gzip
import re
import signal
import subprocess
from pathlib import Path

import pytest

import leaky_programs
from scans import check
from support import (COMMAND, HOSTS, LIBRARY, build_host, environment, heaptally, profiled, refusal,
                     run, started)
from verdicts import Tally, by_site_function

SOURCE = "holders/endings.cc"
ORDERS = {("shop::lose_order", True): 3 * 24, ("make_payload", False): 3 * 5000}


def endings(*steps):
    return [build_host(SOURCE), *steps]


def hiding(case):
    return [build_host("holders/hiding.c", "-O0", "-Wno-use-after-free"), case]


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


@pytest.mark.parametrize("case, sizes", [
    ("ended_thread", [45, 4400]),
    ("detached_thread", [46]),
    ("dangling", [40]),
    ("end_pointers", [50, 3072]),
    ("shrunk", [51]),
    ("fiber_in_heap", [888, 999]),
    ("fiber_in_global", [888, 999]),
    ("fiber_in_frame", [888, 999]),
    ("handler_in_frame", [999]),
    ("with_the_kernel", [65537]),
    ("on_purpose", [66, 69, 72, 73]),
])
def test_nothing_is_hidden_and_nothing_invented(case, sizes):
    assert sorted(loss["bytes"] for loss in check(*hiding(case))["losses"]) == sizes
    text = heaptally("check", "--", *hiding(case), status=1).stderr  # which takes a shorter way
    assert len(re.findall(", allocated at", text)) == len(sizes)


@pytest.mark.parametrize("seed", range(4))
def test_a_generated_program_against_valgrind_and_leak_sanitizer(seed):
    tally = Tally()
    tally.add([leaky_programs.build(seed, ".")], by_site_function,
              leaky_programs.write(seed)[1].__contains__)
    assert tally.agreed and (tally.missed_sites, tally.invented_sites) == ([], [])


def test_only_check_has_leak_sanitizers_functions():
    run(*hiding("no_interface"), env=profiled())


def test_a_program_that_is_linked_to_the_library_or_preloads_it_gets_one_copy():
    linked = build_host(SOURCE, "-Wl,--no-as-needed", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}")
    for argv, env in ([linked, "lose"], None), (endings("lose"), profiled()):
        assert heaptally("check", "-o", "report", "--", *argv, env=env, status=1).stderr == \
            "heaptally: memory was lost; see report\n"
        assert "72 B in 3 objects" in Path("report").read_text()


def test_glibs_pool_is_off():
    report = check(build_host("holders/glib_list.c", "-l:libglib-2.0.so.0"))
    assert report["lost_objects"] == 20


def test_the_runtimes_frames_are_folded():
    program = build_host("holders/loses_a_vec.rs", "-g")
    reports = (heaptally("check", *flags, "--", program, status=1) for flags in ([], ["--raw"]))
    folded, whole = (re.findall(r"^    (\S+)", report.stderr, re.M) for report in reports)
    assert folded == ["loses_a_vec::lose_numbers", "loses_a_vec::main", "main", "_start"]
    assert len(whole) > 15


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
    assert (done.stdout, done.stderr) == ("hello narenas:1\n", "")
    assert "nothing was lost" in Path("report").read_text()


def test_a_signal_is_passed_on_and_the_server_is_still_checked():
    with started(COMMAND, "check", "--", *endings("lose", "wait"),
                 stderr=subprocess.PIPE) as checker:
        assert checker.stdout.readline() == "waiting\n"
        checker.terminate()
        assert checker.wait() == 1
        assert "72 B in 3 objects" in checker.stderr.read()


@pytest.mark.parametrize("flags", [[], ["--children"]])
def test_children_are_checked_and_answer_only_for_their_own(flags):
    alone = check(*endings("fork"), flags=["--no-children"], status=0)
    assert any("--no-children" in warning for warning in alone["warnings"])
    report = check("sh", "-c", '"$@"; true', "sh", *endings("lose", "fork"), flags=flags)
    assert report["processes"] == 3 and report["warnings"] == []
    assert len(report["losses"]) == 3
    assert losses(report) == ORDERS | {("lose_in_child", True): 333}
    assert len({loss["pid"] for loss in report["losses"]}) == 2


def test_a_leak_under_ctest_fails_the_check():
    Path("CTestTestfile.cmake").write_text(f"add_test(one {endings()[0]} lose)")
    assert losses(check("ctest")) == ORDERS


def test_the_systems_own_losses_get_one_line():
    Path("Makefile").write_text("test:\n\texpr 6 + 7\n\texpr 1 + 1\n\t$(TEST)\n")
    done = heaptally("check", "--", "make", f"TEST={endings()[0]} keep")
    line, verdict = done.stderr.splitlines()
    assert re.search(r"system's own code lost .* in expr, .*--children", line)
    assert "nothing was lost" in verdict
    assert losses(check("make", f"TEST={endings()[0]} lose")) == ORDERS
    assert "expr" in {loss["program"] for loss in check("make", flags=["--children"])["losses"]}
    assert check("expr", "6", "+", "7")["lost"], "it is the command itself"


def test_a_process_that_cannot_be_scanned_gets_one_line():
    own_malloc = build_host("loader/own_malloc.c")
    static = build_host("holders/special.c", "-static")
    script = f"for i in 1 2; do {static} plain; {own_malloc}; done; true"
    report = check("sh", "-c", script, status=0, input="")
    assert [warning.split(":")[0] for warning in report["warnings"]] == [
        "special was not checked", "own_malloc was not checked"]
    done = heaptally("check", "--children", "--", "sh", "-c", script, status=2, input="")
    assert "profiles will be empty" not in done.stderr


def test_a_child_that_is_refused_ptrace_is_told_the_way_out():
    assert "--no-children" in heaptally("check", "--", *hiding("traces"), status=3).stderr
    heaptally("check", "--no-children", "--", *hiding("traces"))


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


def block(*lines, kind="Memcheck:Leak"):
    return "\n".join(["{", "a name", kind, *lines, "}\n"])


ORDER = "fun:_ZN4shop10lose_orderEi"


@pytest.mark.parametrize("text, left", [
    (block("fun:calloc", ORDER), {}),
    (block("match-leak-kinds: definite", "fun:*alloc", "...", "fun:main", "fun:(below main)"), {}),
    (block("obj:*/vgpreload_memcheck*", "obj:*/endings"), {}),
    (block("fun:calloc", "src:endings.cc:{order}"), {}),
    (block("write(buf)", "fun:main", kind="Memcheck:Param") + block("...", ORDER), {}),
    (block("fun:malloc", "fun:_Z12make_payload?"), {("shop::lose_order", True): 72}),
    (block("match-leak-kinds: indirect", "...", ORDER), {("shop::lose_order", True): 72}),
    (block("match-leak-kinds: reachable", "...", ORDER), ORDERS),
    (block("fun:calloc", "fun:main"), ORDERS),
    (block("fun:calloc", "src:endings.cc:1"), ORDERS),
    (block("...", ORDER, kind="Memcheck:Cond"), ORDERS),
])
def test_valgrinds_suppressions(text, left):
    Path("known").write_text(text.replace("{order}", str(line_of("order"))))
    report = check(*endings("lose"), flags=["--suppressions", "known"], status=int(bool(left)))
    assert losses(report) == left


def test_each_tool_reads_the_suppressions_that_the_other_prints():
    argv = endings("lose", "cycle", "lose-in-thread")
    valgrind = ["valgrind", "--leak-check=full", "--errors-for-leak-kinds=definite",
                "--error-exitcode=1"]
    for name, printer in [("ours", [COMMAND, "check", "--gen-suppressions", "--"]),
                          ("theirs", [*valgrind, "--gen-suppressions=all"])]:
        printed = run(*printer, *argv, status=1).stderr
        Path(name).write_text("".join(re.findall(r"^{$.*?^}\n", printed, re.M | re.S)))
        check(*argv, flags=["--suppressions", name], status=0)
        check(*argv, "fork", flags=["--suppressions", name])
    run(*valgrind, "--suppressions=ours", *argv)


def test_the_file_in_lsan_options_is_read():
    Path("known leaks").write_text("leak:lose_order\n")
    check(*endings("lose"), status=0,
          env=environment(LSAN_OPTIONS="verbosity=0:suppressions='known leaks',exitcode=5"))


def test_a_programs_own_suppressions_hold_for_no_other():
    Path("upstream.c").write_text("#include <stdlib.h>\nvoid known_upstream(void) { malloc(5); }\n"
                                  "int main(void) { known_upstream(); }")
    other = Path("other").absolute()
    run("gcc", "-w", "-fno-builtin", "upstream.c", "-o", other)
    report = check("sh", "-c", f'"$@"; {other}; true', "sh", *hiding("on_purpose"))
    assert losses(report)["known_upstream", True] == 5


def test_a_suppression_file_as_people_save_it():
    text = b"\xef\xbb\xbf# known\r\n\r\n  LEAK: lose_order \r\nleak:lose_cycle"
    Path("known").write_bytes(text)
    Path("known.gz").write_bytes(gzip.compress(text))
    Path("known.cr").write_bytes(text.replace(b"\n", b""))
    for path in "known", "known.gz", "known.cr":
        check(*endings("lose", "cycle"), flags=["--suppressions", path], status=0)


@pytest.mark.parametrize("text, cause", [
    ("leak:a\nrace:b\n", "known:2: expected leak:PATTERN"), ("leak:\n", "known:1: expected"),
    ("{\nname\nMemcheck:Leak\nfun:malloc\n", "has no }"),
    (block("malloc"), "known:4: expected fun:"),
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
