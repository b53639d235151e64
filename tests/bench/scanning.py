"""The sections on `heaptally holders` and `heaptally check`."""
import contextlib
import functools
import json
import os
import signal
import time

import columns as known
import launch
import rounds
import rows as work
import scale
import scans
import support
import tables

SIZES = {"1x": 1_000_000, "10x": 10_000_000}
CHECKED = [row for row in work.PROGRAMS if row.name != "redis"]


def checking(row):
    """The row, made to fail unless its checker has written a whole report."""
    def run(column, folder):
        figures = row.run(column, folder)
        sign = {"check": "heaptally check: ", "valgrind": "HEAP SUMMARY"}.get(column.name)
        report = (folder / "report").read_text() if sign else ""
        if sign and (sign not in report or "incomplete" in report):
            raise launch.BenchError(f"{column.name} gave no verdict on {row.name}\n{report}")
        return figures
    return work.Row(row.name, row.title, run, "wall_ns")


def check(plan, targets):
    """`heaptally check` against valgrind"""
    # The shell turns the status for a loss into 0, as valgrind's is.
    ours = known.Column("check", {}, writes_to_stderr=True, wrapper=(
        "sh", "-c", '"$0" check -o report -- "$@"; [ $? -le 1 ]', support.COMMAND))
    valgrind = known.Column("valgrind", {}, wrapper=(
        "valgrind", "--leak-check=full", "--undef-value-errors=no", "--log-file=report"))
    rows, columns = plan.rows([checking(row) for row in CHECKED]), [known.GLIBC, ours, valgrind]
    results = rounds.by_row(rows, columns, plan.rounds(3))
    tables.time_grid("From start to exit, with the report", rows, columns, results)
    for row in rows:
        targets.at_least(f"Its speed against valgrind: {row.title}", plan.build,
                         results.series(row, "valgrind") / results.series(row, "check"), 10,
                         tables.times)


def sanitizer_row(name, title, target):
    def run(column, folder):
        if name == "clang":
            source = launch.WORKLOADS / "compiled.cc"
            return launch.execute(["clang++", "-std=c++17", "-O2", "-c", source], column, folder)
        return launch.execute([launch.built("kept_objects.c"), OBJECTS[name]], column, folder)
    return work.Row(name, title, run, "cpu_ns", target)


# LeakSanitizer starts at the first malloc when it is preloaded, so even the tiny program has one.
OBJECTS = {"tiny": 1, "objects": 300_000}
AGAINST_SANITIZER = [sanitizer_row("tiny", "a tiny program", 1.5),
                     sanitizer_row("clang", "clang++ -O2", 1),
                     sanitizer_row("objects", "300,000 objects", 1.5)]


def check_against_sanitizer(plan, targets):
    """`heaptally check` against LeakSanitizer"""
    ours = known.Column("check", {}, wrapper=(support.COMMAND, "check", "-o", "report", "--"))
    sanitizer = known.Column("LeakSanitizer", {"LD_PRELOAD": "liblsan.so.0"})
    rows, columns = plan.rows(AGAINST_SANITIZER), [known.GLIBC, ours, sanitizer]
    results = rounds.by_row(rows, columns, plan.rounds(11))
    tables.time_grid("CPU time of all processes", rows, columns, results)
    for row in rows:
        targets.at_most(f"Its time against LeakSanitizer's: {row.title}", plan.build,
                        results.series(row, "check") / results.series(row, sanitizer.name),
                        row.target, tables.times)


@contextlib.contextmanager
def scattered_list(env):
    with support.started(launch.built("scattered_list.c"), 30_000_000, env=env) as host:
        host.stdout.readline()
        yield host.pid


@contextlib.contextmanager
def full_redis(env, keys=3_000_000):
    with launch.scratch() as folder, support.started(
            "redis-server", "--port", 0, "--unixsocket", "socket", "--save", "",
            "--enable-debug-command", "yes", env=env, cwd=folder) as server:
        support.wait_for((folder / "socket").exists)
        support.run("redis-cli", "-s", "socket", "debug", "populate", keys, cwd=folder)
        yield server.pid


SHAPES = {"scattered": ("a list of 30 million scattered nodes", scattered_list, 15e9),
          "keys": ("redis with 3 million keys", full_redis, 3e9)}


def shapes(plan, targets):
    """`holders` on heaps that miss the processor's cache"""
    ours = known.Column("holders", {}, wrapper=(support.COMMAND,))
    for name in filter(plan.wants, SHAPES):
        title, start, target_ns = SHAPES[name]
        with start(plan.build.environment()) as pid:
            run = functools.partial(launch.execute, ["holders", pid])
            row = work.Row(name, title, run, "cpu_ns")
            results = rounds.by_row([row], [ours], plan.rounds(3))
        targets.at_most(f"CPU time: {title}", plan.build, results.series(row, ours.name), target_ns,
                        tables.milliseconds)


def steps_per_ns(host, during):
    def progress():
        host.send_signal(signal.SIGUSR1)
        return [float(word) for word in host.stdout.readline().split()]

    steps, start_ns = progress()
    during()
    later_steps, end_ns = progress()
    return (later_steps - steps) / (end_ns - start_ns)


def scan_row(name, objects):
    def run(build, folder):
        cpus, figures = sorted(os.sched_getaffinity(0)), {}

        def scan(*flags):
            timed = known.Column("holders", {}, wrapper=(
                "taskset", "-c", cpus[-1], "time", "-f", "%M", "-o", "peak", support.COMMAND))
            wall_ns = launch.execute(["holders", host.pid, "--json", *flags], timed,
                                     folder)["wall_ns"]
            report = json.loads((folder / "stdout").read_text())
            if report["objects"] < objects or not report["lost"]:
                raise launch.BenchError("the scan did not find the heap")
            return wall_ns, report["passes"], int((folder / "peak").read_text()) * support.KIB

        def scan_running():
            figures["wall_ns"], figures["passes"], figures["peak_bytes"] = scan()

        with support.started("taskset", "-c", cpus[0], launch.built("large_heap.cc"),
                             f"objects={objects}", env=build.environment()) as host:
            host.stdout.readline()
            before = steps_per_ns(host, lambda: time.sleep(2))
            during = steps_per_ns(host, scan_running)
            after = steps_per_ns(host, lambda: time.sleep(2))
            figures["paused_ns"] = scan("--pause")[0]
        return figures | {"throughput": during / ((before + after) / 2)}
    return work.Row(name, f"{objects:,} objects", run)


SCAN_FIGURES = [
    ("paused_ns", "with `--pause`: the first pass and one more", tables.milliseconds),
    ("peak_bytes", "memory", tables.mebibytes),
    ("wall_ns", "without a pause", tables.milliseconds),
    ("passes", "its passes", str),
    ("throughput", "the host's throughput meanwhile", tables.percent),
]


def scan(plan, targets):
    """Scanning a large heap"""
    rows = plan.rows([scan_row(name, objects) for name, objects in SIZES.items()])
    build = plan.build
    results = rounds.by_column(rows, [build], plan.rounds(3))
    scale.print_figures([(row, build) for row in rows], SCAN_FIGURES, results)
    if plan.wants("10x"):
        def figure(name):
            return results.series(rows[-1], build.name, name)
        targets.at_most("Ten million objects: the slowest pass and one more", build,
                        figure("paused_ns"), 10e9, tables.milliseconds)
        targets.at_most("Their memory", build, figure("peak_bytes"), 400 * support.MIB,
                        tables.mebibytes)
        targets.at_least("The host's throughput", build, figure("throughput"), 0.95, tables.percent)
    for figure, title, _ in SCAN_FIGURES[:2] if len(rows) == 2 else []:
        small, large = (results.series(row, build.name, figure) for row in rows)
        targets.at_most(f"Ten times the objects: {title}", build, large / small, 12, tables.times)


def accuracy(plan, targets):
    """Holders in programs that the rules were not tuned on"""
    lines = []
    for source in scans.UNTUNED:
        for setting in "", "zero:true":
            runs = [scans.marks_of(source, malloc_conf=setting) for _ in range(plan.rounds(5))]
            sites = sum(marks.held_sites for marks in runs)
            right = sites - sum(len(marks.wrong_holders) for marks in runs)
            lines.append([source, setting or "default", f"{right} of {sites}",
                          f"{min(marks.lost_share for marks in runs):.1%}",
                          f"{min(marks.lost_or_doubtful_share for marks in runs):.1%}",
                          str(sum(len(marks.falsely_lost) for marks in runs)),
                          " ".join({site for marks in runs for site in marks.wrong_holders})])
    tables.table("Sites of all runs, and the shares of the worst run.",
                 ["Program", "MALLOC_CONF", "right holder", "lost bytes called lost",
                  "lost or doubtful", "sites falsely lost", "missed"], lines)
