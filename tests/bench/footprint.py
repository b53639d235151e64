"""The sections on what merely loading the library costs: memory and start-up."""
import os
import time

import columns as known
import evidence
import launch
import rounds
import rows as work
import tables

IDLE = work.workload("idle", "an idle process", "resident.c", figure="anonymous_bytes")
THREADS = work.workload("threads", "1,000 threads", "resident.c", threads=1000,
                        figure="anonymous_bytes")


def run_true(column, folder):
    """Without launch.execute, whose own time would be several times what is measured."""
    env = column.environment()
    started = time.perf_counter_ns()
    _, status = os.waitpid(os.posix_spawn("/bin/true", ["true"], env), 0)
    elapsed = time.perf_counter_ns() - started
    if status:
        raise launch.BenchError(f"/bin/true failed under {column.name}")
    return {"ns": elapsed}


START = work.Row("start", "/bin/true, from spawn to exit", run_true)


def loaded_columns(plan):
    return [known.GLIBC, known.JEMALLOC, *plan.columns(
        [known.floor(), plan.build, *plan.other_builds, known.without_signal(plan.build),
         known.JEMALLOC_PROF, known.TCMALLOC_SAMPLED])]


def memory(plan, targets):
    """Memory"""
    rows, columns = plan.rows([IDLE, THREADS]), loaded_columns(plan)
    for build in plan.builds() if THREADS in rows else []:
        evidence.prove(THREADS, build)
    results = rounds.by_row(rows, columns, plan.rounds(7))

    def cell(row, column):
        private, resident = (tables.mebibytes(results.series(row, column.name, figure).median)
                             for figure in ("anonymous_bytes", "resident_bytes"))
        return f"{private} ({resident})"

    tables.grid("Private memory (and all that is resident): medians.", rows, columns, cell)
    for row, baseline, limit_mib in ((IDLE, "jemalloc", 1.5), (IDLE, "glibc", 1.5),
                                     (THREADS, "jemalloc", 1)):
        for build in plan.builds() if row in rows else []:
            targets.at_most(f"Private memory of {row.title}, over {baseline}'s", build,
                            results.series(row, build.name) - results.series(row, baseline),
                            limit_mib * 2 ** 20, tables.mebibytes)


def start_up(plan, targets):
    """Start-up"""
    columns = loaded_columns(plan)
    for column in columns:  # checks that the preload works
        with launch.scratch() as folder:
            launch.execute(["/bin/true"], column, folder)
    results = rounds.by_row([START], columns, plan.rounds(201))
    tables.time_grid("Time", [START], columns, results)
    for build in plan.builds():
        targets.at_most("Start-up, to no preload", build,
                        results.series(START, build.name) / results.series(START, "glibc"), 2,
                        tables.times)
