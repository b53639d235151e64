"""The section that counts instructions with callgrind, which noise does not touch."""
import os
import re
from concurrent.futures import ThreadPoolExecutor

import columns as known
import launch
import overhead
import rounds
import rows as work
import tables

CALLGRIND = ("valgrind", "--tool=callgrind", "--log-file=valgrind.log",
             "--callgrind-out-file=counts")
# The timed part goes to counts.2. In C++ the names end in "()".
IN_PARTS = ("--dump-before=timing_starts*", "--dump-before=timing_ends*")
SHARE_OF_ITERATIONS = 4  # counting is slow, and needs no long run to be steady


def under_callgrind(column, *options):
    return column.but(wrapper=(*CALLGRIND, *options)).setting(HEAPTALLY_SEED=1)


def total_in(path):
    return int(re.search(r"^totals: (\d+)", path.read_text(), re.MULTILINE)[1])


def count_iteration(row, column):
    iterations = row.run.iterations // SHARE_OF_ITERATIONS
    with launch.scratch() as folder:
        row.run(under_callgrind(column, *IN_PARTS), folder, iterations=iterations)
        return total_in(folder / "counts.2") / iterations


def count_process(row, column):
    with launch.scratch() as folder:
        row.run(under_callgrind(column), folder)
        return total_in(folder / "counts")


def count_all(count, rows, columns):
    """Maps (row name, column name) to its count."""
    for row in rows:  # builds the workloads before threads could race to do so
        with launch.scratch() as folder:
            row.run(known.JEMALLOC, folder)
    rounds.progress("counting")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        jobs = {(row.name, column.name): pool.submit(count, row, column)
                for row in rows for column in columns}
    rounds.progress("")
    return {key: job.result() for key, job in jobs.items()}


def loop_counts(plan, targets):
    """Instructions in the loops"""
    rows = plan.rows(work.LOOPS)
    columns = [column for column in plan.columns(overhead.usual_columns(plan))
               if column is not known.CONTROL]
    counts = count_all(count_iteration, rows, columns)
    tables.grid("Instructions in an iteration, with the loop's own and a share of the samples.",
                rows, columns, lambda row, column: f"{counts[row.name, column.name]:,.1f}")
    for build in plan.builds() if work.PAIR in rows else []:
        unsampled = count_iteration(work.PAIR, build.setting(HEAPTALLY_RATE="4G"))
        targets.at_most("Instructions that an unsampled malloc and free add to jemalloc's", build,
                        round(unsampled - counts["pair", "jemalloc"], 1), 14, "{:.1f}".format)


def program_counts(plan, targets):
    """Instructions in the real programs"""
    rows = plan.rows(work.PROGRAMS)
    columns = plan.columns(overhead.usual_columns(plan))
    if not plan.column_names:  # each count takes many seconds
        columns = [known.JEMALLOC, *plan.builds(), known.JEMALLOC_PROF]
    counts = count_all(count_process, rows, columns)

    def ratio(row, column):
        return counts[row.name, column.name] / counts[row.name, column.baseline]

    def cell(row, column):
        if column is known.JEMALLOC:
            return f"{counts[row.name, column.name] / 1e6:,.0f} million"
        return tables.percent(ratio(row, column))

    tables.grid("Instructions of the whole process, outside the kernel.", rows, columns, cell)
    for build in plan.builds():
        if work.PYTHON in rows:
            targets.at_most("Python parsing JSON, in instructions", build,
                            ratio(work.PYTHON, build), 1.009, tables.percent)
        for row in rows if known.JEMALLOC_PROF in columns else []:
            targets.at_most(f"{row.name}, in instructions, to jemalloc's profiler", build,
                            ratio(row, build) / ratio(row, known.JEMALLOC_PROF), 1, tables.percent)
