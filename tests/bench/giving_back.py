"""Whether freed memory goes back to the kernel as on glibc, and what that costs."""
import columns as known
import rounds
import rows as work
import support
import tables


def filling(name, title, **arguments):
    return work.workload(name, title, "fill_and_free.c", **arguments)


# Each row, with the most MiB that may stay resident.
SPIKES = {
    filling("spike", "500 MB, freed once", count=500_000, idle_seconds=1): 64,
    filling("spikes", "500 MB, freed three times", count=500_000, rounds=3, idle_seconds=1): 100,
}
# Each row, with the column that it is set against and the highest ratio.
CYCLES = {
    filling("9m", "a buffer of 9 MB, 300 times", size=9_000_000, rounds=300): ("glibc", 1.5),
    filling("32m", "a buffer of 32 MB, 100 times", size=32_000_000, rounds=100): ("glibc", 1.5),
    filling("20m", "a heap of 20 MB, 100 times", count=20_000, rounds=100): ("jemalloc", 1.1),
    filling("64m", "a heap of 64 MiB, 50 times", count=67_000, rounds=50): ("jemalloc", 1.1),
    filling("200m", "a heap of 200 MB, 5 times", count=200_000, rounds=5): ("glibc", 1),
}
ROWS = [*SPIKES, *CYCLES]


def giving_back(plan, targets):
    """Giving memory back"""
    columns = [known.GLIBC, known.JEMALLOC, *plan.builds()]
    spikes, cycles = plan.rows(list(SPIKES)), plan.rows(list(CYCLES))
    idle = rounds.by_row(spikes, columns, plan.rounds(3))
    tables.grid("RSS when idle: medians.", spikes, columns, lambda row, column: tables.mebibytes(
        idle.series(row, column.name, "resident_bytes").median))
    times = rounds.by_row(cycles, columns, plan.rounds(9))
    tables.time_grid("CPU time", cycles, columns, times)
    for build in plan.builds():
        for row in spikes:
            targets.at_most(f"RSS after {row.title}", build,
                            idle.series(row, build.name, "resident_bytes"),
                            SPIKES[row] * support.MIB, tables.mebibytes)
        for row in cycles:
            baseline, limit = CYCLES[row]
            targets.at_most(f"Time for {row.title}, to {baseline}", build,
                            times.series(row, build.name) / times.series(row, baseline), limit,
                            tables.times)
