"""The sections on very many stacks: their memory, their dump and its stalls, and reading it."""
import gzip
import re
from pathlib import Path

import columns as known
import launch
import rounds
import rows as work
import support
import tables

STACKS = 65536
SIZES = {"1x": STACKS, "10x": 10 * STACKS}
JEMALLOC_EXACT = known.JEMALLOC_PROF.setting(MALLOC_CONF="prof:true,lg_prof_sample:0")
STALL = work.workload("stall", "", "many_stacks.c", "stall", stacks=STACKS)

DUMP_FIGURES = [
    ("ledger_bytes", "ledger and indexes, as mapped", tables.mebibytes),
    ("profiler_bytes", "private memory over plain jemalloc's", tables.mebibytes),
    ("dump_ns", "time to dump", tables.milliseconds),
    ("dump_bytes", "more memory while dumping", tables.mebibytes),
    ("file_bytes", "file", tables.mebibytes),
]
TOP_FIGURES = [("wall_ns", "time", tables.milliseconds), ("peak_bytes", "memory", tables.mebibytes)]


def hold_stacks(action, stacks, column, folder):
    return launch.execute([launch.built("many_stacks.c"), action, f"stacks={stacks}"], column,
                          folder)


def ledger_bytes_of(dump):
    """Searches the file's strings, since decoding a million samples in Python takes a minute."""
    data = gzip.decompress(dump.read_bytes())
    if b"twigs_4_left" not in data:
        raise launch.BenchError("the dump has no function names")
    # A string's length comes just before it.
    found = re.search(rb"([^#])(#?ledger_bytes=\d+)", data, re.DOTALL)
    return int(found[2][:found[1][0]].partition(b"=")[2])


def dump_row(name, stacks):
    def run(column, folder):
        plain = hold_stacks("hold", stacks, known.JEMALLOC, folder)
        figures = hold_stacks("dump", stacks, column, folder)
        figures["profiler_bytes"] = figures["anonymous_bytes"] - plain["anonymous_bytes"]
        figures["file_bytes"] = (folder / "dump").stat().st_size
        if column is not JEMALLOC_EXACT:
            figures["ledger_bytes"] = ledger_bytes_of(folder / "dump")
        return figures
    return work.Row(name, f"{stacks:,} stacks", run)


def top_row(name, stacks, build):
    """A row whose columns are commands that read the dump."""
    folder = Path(launch.workspace().name, f"top-{name}")
    folder.mkdir(exist_ok=True)
    hold_stacks("dump", stacks, build, folder)

    def run(reader, scratch):
        # time(1), since a child of this process would start with this process's peak.
        timed = reader.but(wrapper=("time", "-f", "%M", "-o", "peak", *reader.wrapper))
        figures = launch.execute([folder / "dump"], timed, scratch)
        if "allocate" not in (scratch / "stdout").read_text():
            raise launch.BenchError(f"{reader.name} did not name the function that allocates")
        return figures | {"peak_bytes": int((scratch / "peak").read_text()) * support.KIB}
    return work.Row(name, f"{stacks:,} stacks", run)


def print_figures(cells, figures, results):
    def cell(row, column, figure, unit):
        if not results.has(row, column.name, figure):
            return ""
        return unit(results.series(row, column.name, figure).median)

    tables.table("Medians.", ["Work", "Program", *(title for _, title, _ in figures)],
                 [[row.title, column.name,
                   *(cell(row, column, figure, unit) for figure, _, unit in figures)]
                  for row, column in cells])


def judge_growth(targets, build, results, rows, column, figures):
    for figure, title, _ in figures if len(rows) == 2 else []:
        small, large = (results.series(row, column.name, figure) for row in rows)
        targets.at_most(f"Ten times the stacks: {title}", build, large / small, 12, tables.times)


def dump(plan, targets):
    """Dumping many stacks"""
    rows = plan.rows([dump_row(name, stacks) for name, stacks in SIZES.items()])
    builds = [known.at_rate_1(build) for build in plan.builds()]
    cells = [(row, build) for row in rows for build in builds]
    if plan.wants("1x"):
        cells += [(rows[0], column) for column in plan.columns([JEMALLOC_EXACT])]
    results = rounds.interleave([cells], plan.rounds(7))
    print_figures(cells, DUMP_FIGURES, results)
    for build in builds:
        if plan.wants("1x"):
            targets.at_most("The resident ledger and indexes of 65,536 stacks", build,
                            results.series(rows[0], build.name, "profiler_bytes"),
                            16 * support.MIB, tables.mebibytes)
            targets.at_most("Their dump, with names", build,
                            results.series(rows[0], build.name, "dump_ns"), 250e6,
                            tables.milliseconds)
            targets.at_most("The memory that it takes", build,
                            results.series(rows[0], build.name, "dump_bytes"), 12 * support.MIB,
                            tables.mebibytes)
        judge_growth(targets, build, results, rows, build, DUMP_FIGURES[:4])


def stall(plan, targets):
    """What a dump of 65,536 stacks does to another thread"""
    builds, lines = [known.at_rate_1(build) for build in plan.builds()], []
    results = rounds.by_row([STALL], builds, plan.rounds(11))
    for build in builds:
        for kind, step in (("malloc", "a sampled malloc and free"),
                           ("mmap", "the same with an mmap, a page fault and a munmap")):
            during, control = (results.series(STALL, build.name, f"{kind}_{figure}_ns")
                               for figure in ("stall", "control"))
            lines.append([step, build.name, *(tables.spread(series, tables.milliseconds)
                                              for series in (during, control))])
            targets.at_most(f"The longest step: {step}", build, during, 1e6, tables.milliseconds)
    tables.table("The thread's longest step in each run: median (quartiles; worst run).",
                 ["Step", "Build", "during a dump", "with no dump"], lines)


def top(plan, targets):
    """Reading many stacks"""
    build = known.at_rate_1(plan.build)
    rows = [top_row(name, stacks, build) for name, stacks in SIZES.items() if plan.wants(name)]
    ours = known.Column("heaptally top", {}, wrapper=(support.COMMAND, "top"))
    pprof = known.Column("go tool pprof -top", {"HOME": launch.workspace().name},
                         wrapper=("go", "tool", "pprof", "-top"), writes_to_stderr=True)
    cells = [(row, ours) for row in rows] + [(row, pprof) for row in rows if row.name == "1x"]
    results = rounds.interleave([cells], plan.rounds(3))
    print_figures(cells, TOP_FIGURES, results)
    if plan.wants("1x"):
        our_time, pprof_time = (results.series(rows[0], reader.name, "wall_ns")
                                for reader in (ours, pprof))
        targets.at_most("`heaptally top` on 65,536 stacks", build, our_time, 300e6,
                        tables.milliseconds)
        targets.at_least("Its speed against `go tool pprof -top`", build, pprof_time / our_time, 1,
                         tables.times)
    judge_growth(targets, build, results, rows, ours, TOP_FIGURES)
