"""Prints figures and targets as Markdown."""
from rounds import Series


def ratio(value):
    return f"{value:.3f}"


def times(value):
    return f"{value:.2f}×"


def percent(value):
    return f"{(value - 1) * 100:+.2f}%"


def nanoseconds(ns):
    return f"{ns:,.1f} ns"


def milliseconds(ns):
    return f"{ns / 1e6:,.2f} ms"


def mebibytes(size):
    return f"{size / 2 ** 20:,.2f} MiB"


def spread(series, unit=None):
    """The median time, then the quartiles and the worst run in the same unit."""
    unit = unit or (milliseconds if series.median >= 1e4 else nanoseconds)
    low, high, worst = (unit(value).split()[0] for value in (*series.quartiles(), series.worst))
    return f"{unit(series.median)} ({low}–{high}; {worst})"


def ratio_spread(series, baseline):
    """The worst run is set against the baseline's median, so that a fast baseline run hides none
    and makes none."""
    ratios = series / baseline
    low, high = ratios.quartiles()
    return f"{ratio(ratios.median)} ({low:.2f}–{high:.2f}; {series.worst / baseline.median:.2f})"


def table(caption, header, lines):
    if lines:
        print(f"{caption}\n")
        for cells in (header, ["---"] * len(header), *lines):
            print("| " + " | ".join(cells) + " |")
        print(flush=True)


def grid(caption, rows, columns, cell):
    """A table of cell(row, column)."""
    table(caption, ["Work", *(column.name for column in columns)],
          [[row.title, *(cell(row, column) for column in columns)] for row in rows if columns])


def time_grid(caption, rows, columns, results, figure=None):
    grid(f"{caption}: median (quartiles; worst run).", rows, columns,
         lambda row, column: spread(results.series(row, column.name, figure)))


class Targets:
    """Collects a section's targets, for one table at its end."""

    def __init__(self):
        self.lines = []

    def at_most(self, what, build, measured, limit, unit):
        self.judge(what, build, measured, f"at most {unit(limit)}", unit, lambda x: x <= limit)

    def at_least(self, what, build, measured, limit, unit):
        self.judge(what, build, measured, f"at least {unit(limit)}", unit, lambda x: x >= limit)

    def judge(self, what, build, measured, target, unit, is_met):
        """`measured` is an exact number, or a Series, which is judged by its median."""
        is_series = isinstance(measured, Series)
        value = measured.median if is_series else measured
        interval = measured.median_interval() if is_series else None
        verdict = "met" if is_met(value) else "**missed**"
        if interval and is_met(interval[0]) != is_met(interval[1]):
            verdict += ", within the noise"
        self.lines.append([what if build.name == "heaptally" else f"{what} ({build.name})",
                           unit(value), " to ".join(map(unit, interval)) if interval else "",
                           target, verdict])

    def print(self):
        table("Targets:", ["Figure", "Measured", "95% interval", "Target", "Verdict"], self.lines)
