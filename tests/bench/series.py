"""The section on commands that read many profiles: a long series, and a service of many workers."""
import contextlib
from pathlib import Path

import columns as known
import launch
import rounds
import rows as work
import scale
import support
import tables

DUMPS, WORKERS, DUMPS_WITH_LINES, HEAVY_UNITS = 600, 200, 6, 150
ROWS = ["dumps", "lines", "workers"]
FIGURES = [("cpu_ns", "CPU time", tables.milliseconds), ("peak_bytes", "memory", tables.mebibytes)]


def command(*words):
    # time(1), since a child of this process would start with this process's peak.
    return known.Column(" ".join(words), {}, writes_to_stderr=True,
                        wrapper=("time", "-f", "%M", "-o", "peak", support.COMMAND, *words))


REPORT, LEAKS, TOP = command("report"), command("leaks"), command("top", "--all")
LEAKS_WITH_LINES = command("leaks", "--lines")


def reading_row(name, title, operand):
    def run(reader, scratch):
        figures = launch.execute([operand], reader, scratch)
        return figures | {"peak_bytes": int((scratch / "peak").read_text()) * support.KIB}
    return work.Row(name, title, run)


def folder_of_dumps(count, build):
    folder = Path(launch.workspace().name, f"series-{count}")
    folder.mkdir()
    launch.execute([launch.built("many_dumps.c"), "dumps", count], build, folder)
    return folder


def with_heavy_library(build):
    """Its debug sections are compressed, as in Debian's packages."""
    unit = launch.built("debug_heavy.cc", "-c", "-fPIC", "-fno-eliminate-unused-debug-types")
    library = unit.with_suffix(".so")
    support.run("g++", "-shared", "-gz", *[unit] * HEAVY_UNITS, "-o", library)
    return build.setting(LD_PRELOAD=f"{build.variables['LD_PRELOAD']} {library}")


@contextlib.contextmanager
def service(build):
    with support.started(launch.built("many_dumps.c"), "workers", WORKERS,
                         env=build.environment()) as master:
        master.stdout.readline()
        yield master.pid


def series(plan, targets):
    """Reading many profiles"""
    build, cells = plan.build.setting(HEAPTALLY_RATE="16K"), []
    with contextlib.ExitStack() as running:
        if plan.wants("dumps"):
            dumps = reading_row("dumps", f"{DUMPS} dumps of 3,000 stacks",
                                folder_of_dumps(DUMPS, build))
            cells += [(dumps, REPORT), (dumps, LEAKS)]
        if plan.wants("lines"):
            lines = reading_row("lines", f"{DUMPS_WITH_LINES} dumps, and much DWARF",
                                folder_of_dumps(DUMPS_WITH_LINES, with_heavy_library(build)))
            cells += [(lines, REPORT), (lines, LEAKS_WITH_LINES)]
        if plan.wants("workers"):
            workers = reading_row("workers", f"{WORKERS} workers",
                                  running.enter_context(service(build)))
            cells += [(workers, TOP)]
        results = rounds.interleave([cells], plan.rounds(3))
    scale.print_figures(cells, FIGURES, results)

    def judge(row, reader, figure, limit):
        title, unit = next(rest for name, *rest in FIGURES if name == figure)
        targets.at_most(f"`{reader.name}` on {row.title}: {title}", build,
                        results.series(row, reader.name, figure), limit, unit)

    if plan.wants("dumps"):
        judge(dumps, REPORT, "cpu_ns", 14e9)
        judge(dumps, REPORT, "peak_bytes", 300 * support.MIB)
        judge(dumps, LEAKS, "cpu_ns", 12e9)
    if plan.wants("lines"):
        leaks_time, report_time = (results.series(lines, reader.name, "cpu_ns")
                                   for reader in (LEAKS_WITH_LINES, REPORT))
        targets.at_most("`leaks --lines` against `report`", build, leaks_time / report_time, 1.2,
                        tables.times)
    if plan.wants("workers"):
        judge(workers, TOP, "cpu_ns", 1.6e9)
        judge(workers, TOP, "peak_bytes", 130 * support.MIB)
