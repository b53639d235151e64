"""Repeats runs in shuffled rounds, and sums up what they gave."""
import math
import os
import random
import statistics
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import launch


class Series:
    """One figure, by the number of the round that gave it."""

    def __init__(self, by_round):
        self.by_round = by_round
        self.values = sorted(by_round.values())
        self.median = statistics.median(self.values)
        self.worst = self.values[-1]

    def paired(self, other, combine):
        """Runs of one round are close in time, so a slow spell of the machine hits both."""
        return Series({number: combine(value, other.by_round[number])
                       for number, value in self.by_round.items() if number in other.by_round})

    def __truediv__(self, other):
        return self.paired(other, lambda ours, theirs: ours / theirs)

    def __sub__(self, other):
        return self.paired(other, lambda ours, theirs: ours - theirs)

    def quartiles(self):
        outside = len(self.values) // 4
        return self.values[outside], self.values[-1 - outside]

    def median_interval(self):
        """Holds the true median 95% of the time, whatever the distribution. None under 6 runs."""
        count, outside, ways = len(self.values), -1, 1
        while 40 * ways <= 2 ** count:
            outside += 1
            ways += math.comb(count, outside + 1)
        return (self.values[outside], self.values[-1 - outside]) if outside >= 0 else None


class Results:
    def __init__(self):
        self.figures = defaultdict(dict)

    def add(self, key, number, figures):
        for name, value in figures.items():
            self.figures[*key, name][number] = value

    def has(self, row, column_name, figure):
        return (row.name, column_name, figure) in self.figures

    def series(self, row, column_name, figure=None):
        return Series(self.figures[row.name, column_name, figure or row.figure])


def progress(text):
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)


def interleave(groups, rounds, every=None):
    """Each round runs every group in turn, and a group's (row, column) pairs in a new order.

    `every` maps the name of a column to N if it runs in only one round of N.
    """
    results = Results()
    for number in range(rounds):
        progress(f"round {number + 1} of {rounds}")
        for group in groups:
            for row, column in random.sample(group, len(group)):
                if number % (every or {}).get(column.name, 1) == 0:
                    with launch.scratch() as folder:
                        results.add((row.name, column.name), number, row.run(column, folder))
    progress("")
    return results


def by_row(rows, columns, rounds, every=None):
    """For comparing columns."""
    return interleave([[(row, column) for column in columns] for row in rows], rounds, every)


def by_column(rows, columns, rounds):
    """For comparing rows."""
    return interleave([[(row, column) for row in rows] for column in columns], rounds)


def on_one_core(rows, columns, rounds):
    """Runs all of a row's columns at once, on one core. They take turns every few milliseconds, so
    a slow spell of the machine hits all alike, and their CPU times can be compared closely."""
    results, core = Results(), min(os.sched_getaffinity(0))

    def run(row, column, number):
        os.sched_setaffinity(0, [core])  # of this thread, and so of the process that it starts
        with launch.scratch() as folder:
            results.add((row.name, column.name), number, row.run(column, folder))

    with ThreadPoolExecutor(len(columns)) as threads:
        for number in range(rounds):
            progress(f"round {number + 1} of {rounds}")
            for row in rows:
                for job in [threads.submit(run, row, column, number)
                            for column in random.sample(columns, len(columns))]:
                    job.result()
    progress("")
    return results
