"""The sections that time rows under many columns: loops, real programs, the worst cases."""
import functools

import columns as known
import evidence
import rounds
import rows as work
import tables

LOCK_ROWS = [
    work.STDIO_AND_SHARED_PTR,
    work.locks("stdio", "its stdio alone", shared_ptr=0, iterations=200_000),
    work.locks("putc", "only putc and shared_ptr copies", formats=0, iterations=400_000),
    work.locks("shared-ptr", "its shared_ptr copies alone", stdio=0, iterations=400_000),
]
# Columns that no target depends on run in one round of so many, unless --columns picks them.
SELDOM_RUN = {"glibc": 5, "rate-0": 2, "tcmalloc": 5, "tcmalloc-sampled": 5, "heaptrack": 12}


def usual_columns(plan):
    return [known.JEMALLOC, known.CONTROL, known.GLIBC, known.floor(), plan.build,
            *plan.other_builds, known.at_rate_0(plan.build), *known.PEERS]


def describe(found):
    return f"{found.samples:,}" + (f" ({found.frames:.0f})" if found.frames else "")


def print_ratios(rows, columns, results, count):
    def cell(row, column):
        series = results.series(row, column.name)
        if column.name == column.baseline:
            return tables.spread(series)
        return tables.ratio_spread(series, results.series(row, column.baseline))

    if not columns:
        return
    exceptions = "".join(f", and of {column.name} to {column.baseline}" for column in columns
                         if column.baseline != columns[0].name)
    tables.grid(f"Ratios to {columns[0].name}{exceptions}, over {count} rounds: "
                "median (quartiles; worst run).", rows, columns, cell)


def compare(rows, columns, count, schedule=rounds.by_row):
    """Proves that the profilers sample, times every cell, and prints both."""
    profilers = [column for column in columns if column.prove]
    proofs = {(row, column): evidence.prove(row, column) for row in rows for column in profilers}
    results = schedule(rows, columns, count)
    print_ratios(rows, columns, results, count)
    tables.grid("Samples taken in one more run (and the mean frames in a stack).", rows, profilers,
                lambda row, column: describe(proofs[row, column]))
    return results


def in_turn(plan):
    return functools.partial(rounds.by_row, every=None if plan.column_names else SELDOM_RUN)


def compare_with_peers(plan, targets, rows, columns, count, schedule):
    results = compare(rows, columns, count, schedule)
    for row in rows:
        for build in plan.builds():
            ours = results.series(row, build.name)
            if row.target:
                targets.at_most(row.title, build, ours / results.series(row, "jemalloc"),
                                row.target, tables.ratio)
            if known.JEMALLOC_PROF in columns:
                targets.at_most(f"{row.title}, to jemalloc's profiler", build,
                                ours / results.series(row, "jemalloc-prof"), 1, tables.ratio)
            if build is not plan.build and plan.build in columns:
                targets.at_most(f"{row.title}, to heaptally", build,
                                ours / results.series(row, "heaptally"), 1, tables.ratio)


def loops(plan, targets):
    """Loops of allocator calls"""
    compare_with_peers(plan, targets, plan.rows(work.LOOPS), plan.columns(usual_columns(plan)),
                       plan.rounds(61), in_turn(plan))


def programs(plan, targets):
    """Real programs"""
    columns = plan.columns([*usual_columns(plan), known.HEAPTRACK])
    compare_with_peers(plan, targets, plan.rows(work.PROGRAMS), columns, plan.rounds(25),
                       in_turn(plan))


def one_core(plan, targets):
    """Real programs' CPU time, with all columns at once on one core"""
    columns = plan.columns([known.JEMALLOC, known.CONTROL, known.floor(), plan.build,
                            *plan.other_builds, known.at_rate_0(plan.build), known.JEMALLOC_PROF])
    compare_with_peers(plan, targets, [row.by_cpu_time() for row in plan.rows(work.PROGRAMS)],
                       columns, plan.rounds(21), rounds.on_one_core)


def worst(plan, targets):
    """The worst cases that we can construct"""
    compare(plan.rows(work.WORST), plan.columns(
        [known.JEMALLOC, plan.build, *plan.other_builds, known.JEMALLOC_PROF]), plan.rounds(15))


def one_thread(plan, targets):
    """A single-threaded program keeps the fast paths of stdio and shared_ptr"""
    standing = plan.build.but(name="thread-always").setting(HEAPTALLY_THREAD="always")
    rows = plan.rows(LOCK_ROWS)
    columns = plan.columns([known.JEMALLOC, plan.build, *plan.other_builds, standing])
    results = compare(rows, columns, plan.rounds(21))
    for row in rows:
        for build in plan.builds():
            cost = results.series(row, build.name) / results.series(row, "jemalloc")
            targets.at_most(row.title, build, cost, 1.03, tables.ratio)


def ledger(plan, targets):
    """The ledger in a file"""
    rows = [row.by_cpu_time() for row in plan.rows(work.PROGRAMS)]
    columns = plan.columns([plan.build.but(baseline="heaptally"),
                            *known.with_ledger_files(plan.build)])
    results = compare(rows, columns, plan.rounds(15), rounds.on_one_core)
    for row in rows:
        if any(column.name == "tmpfs" for column in columns):
            cost = results.series(row, "tmpfs") / results.series(row, "heaptally")
            targets.at_most(f"{row.title}, on tmpfs", plan.build, cost, 1.01, tables.ratio)
