"""Directories and sums: what is left out is said, and no sum sees what its parts could not."""
import os
import random
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from agents import serving
from fixtures import PROFILE
from hazards import needs_root
from pprof_builder import Builder
from puppet import NOBODY, in_namespaces, puppet
from support import (COMMAND, MIB, build_host, flats, heaptally, heaptally_json, refusal, run,
                     started, wait_for)

SECOND = 10 ** 9


def service(**settings):
    Path("dumps").mkdir(exist_ok=True)
    return puppet(program=build_host("service.c"), **{"out": "dumps/"} | settings)


def dump(path, run_id, second, live_bytes, *facts):
    """A process's dump, in which everything was born at its start."""
    builder = Builder().set(9, (1_700_000_000 + second) * SECOND)
    usual = [f"run={run_id:016x}", f"pid={run_id}", "reason=call", "#samples_taken=1",
             f"#started={1_700_000_000 * SECOND + run_id}", f"#uptime={second * SECOND}"]
    for fact in {fact.split("=")[0]: fact for fact in (*usual, *facts)}.values():
        builder.set(13, fact)
    builder.sample(["keep", "main"], [1, live_bytes, 1, live_bytes], bytes=live_bytes, born=1)
    return builder.write(path)


# The facts with which a dump says that it could not see something.
BLIND_SPOTS = {
    "dropped": ["#samples_dropped=7"],
    "unsampled": ["#unsampled=1"],
    "at exit": ["reason=exit", "#ending=exit"],
    "at exit, by its reason alone": ["reason=exit"],
    "window": ["reason=window"],
    "peak": ["peak=5"],
    "left out": ["#left_out=1"],
    "warned": ["warning=something is missing"],
}


def admissions(path):
    """Every way in which the reports on a file hold back an all-clear."""
    top = heaptally_json("top", path)
    info = heaptally_json("info", path)
    gate = ["diff", "--fail-over", "1G", path, path]
    found = {
        "strict gate fails": heaptally(*gate, "--strict", status=None).returncode,
        "gate fails": heaptally(*gate, status=None).returncode,
        "leaks refuses": heaptally("leaks", path, status=None).returncode,
        "at exit": any("at exit" in note for note in top["notes"]),
        "is a peak": top["peak"],
        "dropped": info["samples_dropped"],
        "warned": "something is missing" in top["warnings"],
    }
    return {name for name, is_so in found.items() if is_so}


def by_merging(choose, path, output):
    others = [dump(f"{output}.{n}.pb.gz", choose.getrandbits(30), 9, 500)
              for n in range(choose.randint(0, 2))]
    heaptally("merge", *choose.sample([path, *others], len(others) + 1), "-o", output)


def by_converting(_choose, path, output):
    heaptally("convert", "--to", "pprof", path, "-o", output)


def by_symbolizing(_choose, path, output):
    heaptally("symbolize", path, "-o", output)


def by_serving(_choose, path, output):
    with serving(path) as server:
        Path(output).write_bytes(server.get("/debug/pprof/heap").body)


def by_summing_a_service(_choose, path, output):
    Path(output + ".d").mkdir()
    shutil.copy(path, output + ".d/only.pb.gz")
    heaptally("dump", "--all", output + ".d", "-o", output)


@pytest.mark.parametrize("spot", BLIND_SPOTS)
def test_no_sum_or_conversion_sees_what_its_input_could_not(spot):
    choose = random.Random(spot)
    assert not admissions(dump("whole.pb.gz", 1, 9, 1000))
    path = dump("blind.pb.gz", 1, 9, 1000, *BLIND_SPOTS[spot])
    admitted = admissions(path)
    assert admitted
    steps = [by_merging, by_converting, by_symbolizing, by_serving, by_merging]
    for number, step in enumerate([by_summing_a_service, *choose.sample(steps, len(steps))]):
        step(choose, path, f"{number}.pb.gz")
        path = f"{number}.pb.gz"
        assert admissions(path) >= admitted, step.__name__


def test_a_window_cannot_see_what_any_of_its_processes_could_not():
    with service(memory="1M") as host:
        host.do("spawn")
        host.do(1, "hold", 60_000, 16)
        heaptally("dump", "--all", host.pid, "--seconds", "10ms", "-o", "window.pb.gz")
        with serving(host.pid, "--all") as server:
            Path("served.pb.gz").write_bytes(server.get("/debug/pprof/heap?seconds=1").body)
    for path in ("window.pb.gz", "served.pb.gz"):
        assert admissions(path) >= {"dropped", "strict gate fails"}


def test_a_strict_gate_fails_on_merges_of_dumps_that_dropped_a_leak():
    for number in (1, 2):
        with service(memory="1M", out=f"run{number}.%n.pb.gz") as host:
            for count, size in ((60_000, 16), (20_000, 1000)):
                host.do(0, "hold", count, size)
                host.do(0, "dump")
    for moment in (1, 2):
        heaptally("merge", *Path().glob(f"run?.{moment}.pb.gz"), "-o", f"sum{moment}.pb.gz")
    sums = "sum1.pb.gz", "sum2.pb.gz"
    gate = heaptally("diff", "--strict", "--fail-over", "1M", *sums, status=2)
    assert "lacks some allocations" in gate.stderr
    assert "steady" not in {row["verdict"] for row in heaptally_json("leaks", *sums)["rows"]}


def test_a_window_takes_in_a_worker_that_starts_during_it():
    with service() as host:
        host.do(0, "hold", 3, 1000)
        with started(COMMAND, "dump", "--all", host.pid, "--seconds", "1h", "--rate", 2, "-o",
                     "window.pb.gz", stderr=subprocess.PIPE) as watcher:
            assert "watching" in watcher.stderr.readline()
            host.do(0, "hold", 1, 4096)
            worker = host.do("spawn")
            host.do(1, "hold", 2, 4096)
            watcher.send_signal(signal.SIGINT)
            assert watcher.wait() == 0 and "could not" not in watcher.stderr.read()
        assert heaptally("rate", worker).stdout == "1\n"
    for kind in ("alloc_space", "inuse_space"):
        rows = flats("-t", kind, "--focus", "_holds", "window.pb.gz")
        assert rows == {"master_holds": 4096, "worker_holds": 8192}


def cut_off(path):
    path.write_bytes(Path(dump("whole", 1, 2, 1000)).read_bytes()[:-20])


SPOILERS = {"cut off": cut_off, "junk": lambda path: path.write_text("junk\n"),
            "empty": Path.touch, "fifo": os.mkfifo}


def two_processes(folder):
    for run_id in (1, 2):
        for second in (5, 9):
            dump(folder / f"{run_id}.{second}.pb.gz", run_id, second, 1000)


@pytest.mark.parametrize("spoil", SPOILERS)
def test_a_file_that_is_no_dump_is_left_out_and_fails_a_gate(spoil):
    Path("dumps").mkdir()
    two_processes(Path("dumps"))
    for flags in ([], ["--all"]):
        heaptally("diff", "--fail-over", "1M", *flags, "dumps")
    SPOILERS[spoil](Path("dumps/bad.pb.gz"))
    for line in ("leaks", "leaks --all", "top --all", "diff", "diff --all"):
        warnings = heaptally_json(*line.split(), "dumps")["warnings"]
        assert any(text.startswith("left out dumps/bad.pb.gz: ") for text in warnings), line
    assert flats("dumps") == {"keep": 1000} and flats("--all", "dumps") == {"keep": 2000}
    assert "left out dumps/bad" in heaptally("merge", "dumps", "-o", "sum.pb.gz").stderr
    assert "<html" in heaptally("report", "dumps").stdout
    for operands in (["dumps"], ["--all", "dumps"], ["sum.pb.gz"] * 2):
        assert "cannot pass" in heaptally("diff", "--fail-over", "1M", *operands, status=2).stderr
    with serving("dumps", "--all") as server:
        assert server.profile().total() == 2000 and server.get("/").status == 200


def test_a_file_that_is_named_must_be_a_dump():
    Path("dumps").mkdir()
    cut_off(Path("dumps/bad.pb.gz"))
    for operands in (["dumps"], [PROFILE, "dumps/bad.pb.gz"]):
        assert "bad.pb.gz: cut off" in refusal("leaks", *operands)


@needs_root
def test_a_dump_that_may_not_be_read_is_left_out(public_folder):
    two_processes(public_folder)
    for path in public_folder.iterdir():
        path.chmod(0o600 if path.name == "2.9.pb.gz" else 0o644)
    done = run(shutil.copy(COMMAND, public_folder), "diff", "--all", "--fail-over", "1M",
               public_folder, user=NOBODY, cwd="/", status=2)
    assert "2.9.pb.gz: Permission denied" in done.stdout and "cannot pass" in done.stderr


def test_a_directory_with_one_ledger_file_stands_for_it():
    Path("ledgers").mkdir()
    with puppet(ledger="ledgers") as host:
        host.do("first", 10, 1000)
        host.kill()
    os.mkfifo("ledgers/other.ledger")
    for flags in ([], ["--all"], ["--peak"]):
        assert flats(*flags, "ledgers")["hold_first"] == 10_000
    assert "other.ledger: not a regular file" in heaptally("leaks", "ledgers").stdout


def test_a_server_forgets_dumps_that_have_gone():
    def resident_bytes():
        server.get("/metrics")
        return int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[1]) * 4096

    folder = Path(*["d" * 250] * 12)  # so that each path that is remembered takes 3 KiB
    folder.mkdir(parents=True)
    data, sizes = Path(dump("one", 1, 5, 1000)).read_bytes(), []
    with serving(folder, "--all") as server:
        for turn in range(8):
            paths = [folder / f"{turn}.{number}.pb.gz" for number in range(300)]
            for path in paths:
                path.write_bytes(data)
            sizes.append(resident_bytes())
            for path in paths:
                path.unlink()
        wait_for(lambda: server.get("/metrics").status == 503)
    assert sizes[-1] - sizes[1] < 2 * MIB  # and 5 MiB of paths have gone by


@pytest.mark.parametrize("line", ["top", "leaks", "lifetimes", "holders", "report",
                                  "convert --to folded"])
def test_every_report_mentions_a_fold_that_matches_nothing(line):
    with puppet() as host:
        host.do("first", 1, 1000)
        said = heaptally(*line.split(), "--fold", "hold_first", "--fold", "absent", host.pid).stderr
    assert "--fold 'absent' matches nothing" in said and "hold_first" not in said


@pytest.mark.parametrize("line", ["dump", "merge", "report", "top", "symbolize"])
def test_what_the_command_writes_is_private(line):
    for umask, mode in ((0, 0o640), (0o077, 0o600)):
        heaptally(line, PROFILE, "-o", f"out{umask}", umask=umask)
        assert Path(f"out{umask}").stat().st_mode & 0o777 == mode


def test_output_follows_no_link_that_the_kernel_refuses_to():
    Path("common").mkdir()
    Path("victim").write_text("precious")
    script = f"""mount -t tmpfs -o nosymfollow none common && ln -s "$PWD/victim" common/page &&
                 ln -s "$PWD" common/folder || exit 9
                 {COMMAND} report {PROFILE} -o common/folder/victim && exit
                 {COMMAND} report {PROFILE} -o common/page"""
    done = run(*in_namespaces("--mount"), "sh", "-c", script, status=2)
    assert done.stderr.count("cannot write") == 2 and Path("victim").read_text() == "precious"


def test_running_out_of_memory_ends_the_command_with_one_line():
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (40 * MIB, 40 * MIB))

    Path("stacks").write_text("".join(f"main;f{n} 1\n" for n in range(600_000)))
    assert refusal("top", "stacks", "-o", "out", preexec_fn=limit) == "heaptally: out of memory\n"
    assert os.listdir() == ["stacks"]


def test_each_dump_of_a_series_gets_the_lines_that_it_would_alone():
    with service() as host:
        host.do(0, "hold", 1, 1000)
        host.do(0, "dump")
        host.do(0, "churn", 1, 50)  # an address that the first dump lacks
        host.do(0, "dump")
    last = max(Path("dumps").iterdir())
    alone = flats("--lines", "-t", "alloc_space", last)
    [row] = heaptally_json("diff", "--lines", "-t", "alloc_space", "-n", 1, "dumps")["rows"]
    assert row["name"].startswith("churn ") and alone[row["name"]] == 50
