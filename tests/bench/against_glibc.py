"""What a program gains or loses when it moves from glibc's malloc, in time and in peak memory."""
import columns as known
import rounds
import rows as work
import tables

# A process inherits the peak of the one that started it, so a small one must stand in between.
MEASURING_PEAK = ("time", "--append", "--output=stdout", r"--format=\nfigure peak_kib %M")


def against_glibc(plan, targets):
    """Time and peak RSS against glibc"""
    del targets
    rows = plan.rows(work.PROGRAMS)
    columns = plan.columns([column.but(baseline="glibc")
                            for column in (known.GLIBC, known.JEMALLOC, plan.build,
                                           *plan.other_builds)])
    count = plan.rounds(15)
    times = rounds.by_row(rows, columns, count)
    peaks = rounds.by_row(rows, [column.but(wrapper=MEASURING_PEAK) for column in columns],
                          min(count, 3))

    def cell(row, column):
        time, peak = times.series(row, column.name), peaks.series(row, column.name, "peak_kib")
        if column.name == "glibc":
            return f"{tables.milliseconds(time.median)}, {tables.mebibytes(peak.median * 1024)}"
        return (f"{tables.times((time / times.series(row, 'glibc')).median)}, "
                f"{tables.times((peak / peaks.series(row, 'glibc', 'peak_kib')).median)}")

    tables.grid(f"Time over {count} rounds, then peak RSS: medians, as ratios to glibc.", rows,
                columns, cell)
