"""A program's status and output never depend on the dump at exit, which needs no free memory."""
import resource
import signal
from pathlib import Path

import pytest
from hazards import SURE, build_plugin
from pprof_file import Profile
from support import (BUILD, MIB, PYTHON, build_host, dumps_in, environment, exclusively, flats,
                     heaptally, profiled, run)

GO_PROGRAM = """package main

import ("os"; "strconv"; "syscall"; "time")

func main() {
    number, _ := strconv.Atoi(os.Args[1])
    syscall.Kill(os.Getpid(), syscall.Signal(number))
    time.Sleep(time.Minute)
}
"""


def outcome(*argv, env, **options):
    done = run(*argv, status=None, env=env, **options)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize("act, ending", [
    *((act, "return") for act in ("fault", "fault_with_handler", "abort", "exit", "kill", "print",
                                  "print_with_all_blocked", "print_beside_sigpipe",
                                  "print_with_no_descriptor", "wait_deep", "hold_a_stream",
                                  "timer")),
    *((act, ending) for act in ("fault", "print") for ending in ("_exit", "quick_exit", "signal"))])
def test_nothing_of_the_programs_runs_during_the_dump(act, ending):
    host = build_host("signals/outlive_main.cc")
    plain = outcome(host, act, ending, env=environment())
    assert plain == (-signal.SIGTERM if ending == "signal" else 3, "result\n", "")
    assert outcome(host, act, ending, env=profiled(at_exit=1, rate=1)) == plain
    assert Profile(*dumps_in()).total(leaf="hold") == SURE


@pytest.mark.parametrize("way", ["_Exit", "quick_exit", "exit_from_thread"])
def test_handlers_that_were_registered_before_ours_still_run(way):
    host = build_host("signals/end_somehow.c", "-Wl,--no-as-needed",
                      build_plugin("signals/early_exit_handlers.c"))
    plain = outcome(host, way, env=environment())
    assert ("the library saw" in plain[1]) == (way != "_Exit")
    assert outcome(host, way, env=profiled(at_exit=1)) == plain


def test_unread_input_is_left_for_the_next_program():
    Path("lines").write_text("first\nsecond\n")
    script = "exec <lines; sed 1q; echo and; cat"
    assert run("sh", "-c", script, env=profiled(at_exit=1)).stdout == "first\nand\nsecond\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_go_without_cgo_dies_of_its_signal(number):
    folder = BUILD / "hosts/go"
    folder.mkdir(parents=True, exist_ok=True)
    with exclusively(folder / "lock"):
        (folder / "signal_itself.go").write_text(GO_PROGRAM)
        run("go", "build", "-buildmode=pie", "signal_itself.go", cwd=folder,
            env=environment(GOCACHE=folder / "cache", CGO_ENABLED=0))
    assert outcome(folder / "signal_itself", int(number), env=profiled(at_exit=1),
                   preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) == (-number, "", "")


def limited(kind):
    def set_limits():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(kind, (200 * MIB, 200 * MIB))
    return set_limits


@pytest.mark.parametrize("kind", [resource.RLIMIT_AS, resource.RLIMIT_DATA], ids=["as", "data"])
@pytest.mark.parametrize("way, reasons", [("return", ["exit"]), ("abort", ["exit"]),
                                          ("signal", ["signal", "exit"])])
def test_a_program_that_has_run_out_of_memory_gets_its_dumps(kind, way, reasons):
    status, output, errors = outcome(build_host("processes/run_out_of_memory.c"), way,
                                     env=profiled(at_exit=1, seed=1), preexec_fn=limited(kind))
    assert (status, errors) == (-signal.SIGABRT if way == "abort" else 0, "")
    profiles = [Profile(path) for path in dumps_in()]
    assert [profile.facts["reason"] for profile in profiles] == reasons
    for profile in profiles:
        assert profile.total(leaf="hoard") == pytest.approx(int(output.split()[1]), rel=0.3)


def test_a_program_that_sets_its_own_limit_has_most_of_it_to_use():
    host = build_host("processes/run_out_of_memory.c")
    plain, ours = (int(run(host, "return", 200, env=env).stdout.split()[1])
                   for env in (environment(), profiled(at_exit=1)))
    assert ours > 0.7 * plain
    assert Profile(*dumps_in()).total(leaf="hoard") > 0.5 * ours


@pytest.mark.parametrize("settings", [{}, {"ledger": "."}], ids=["in_memory", "in_a_file"])
def test_the_ledger_has_its_room_again_when_the_limit_is_lifted(settings):
    script = """if True:
        import resource
        usual = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (64 << 20, usual[1]))
        resource.setrlimit(resource.RLIMIT_AS, usual)
        kept = [bytes(1000) for _ in range(100_000)]
        __import__("os")._exit(0)"""
    run(PYTHON, "-c", script, env=profiled(at_exit=1, rate=1, **settings))
    profile = Profile(*dumps_in())
    assert profile.total() > 100_000 * 1000 and not profile.warnings


@pytest.mark.parametrize("out, ledger_files", [("./", 0), ("missing/", 1)])
def test_the_ledger_file_stays_if_the_dump_at_exit_fails(out, ledger_files):
    done = run(build_host("loader/hold_one_block.c"), env=profiled(at_exit=1, ledger=".", out=out))
    assert len(list(Path().glob("*.ledger"))) == done.stderr.count("cannot write") == ledger_files


def test_pythons_forked_workers_dump_at_exit():
    script = """if True:
        import multiprocessing
        kept = []
        def work(size):
            kept.append(bytearray(size))
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.map(work, [20 << 20] * 4)
            pool.close()
            pool.join()"""
    heaptally("run", "--at-exit", "--out", "dumps/", "--", PYTHON, "-c", script)
    assert len(dumps_in("dumps")) == 3
    rows = flats("--all", "--type", "alloc_space", "dumps")
    assert sum(size for name, size in rows.items() if name.startswith("work")) // MIB == 80
