"""Measures heaptally beside its peers, and prints Markdown. README.md here has the method."""
import argparse
import os
import re
import sys
import time
from pathlib import Path

import against_glibc
import agreement
import asking_why
import columns
import costs
import cpu_profile
import footprint
import giving_back
import instructions
import launch
import overhead
import own_malloc
import python_frames
import report_page
import rows
import scale
import scanning
import series
import support
import tables
from plan import Plan


def names(some_rows):
    return [row.name for row in some_rows]


# Each section's function, and the rows that --rows can pick in it.
SECTIONS = {
    "loops": (overhead.loops, names(rows.LOOPS)),
    "one-thread": (overhead.one_thread, names(overhead.LOCK_ROWS)),
    "programs": (overhead.programs, names(rows.PROGRAMS)),
    "one-core": (overhead.one_core, names(rows.PROGRAMS)),
    "worst": (overhead.worst, names(rows.WORST)),
    "python": (python_frames.python_frames, list(python_frames.ROWS)),
    "python-scan": (python_frames.python_scan, []),
    "glibc": (against_glibc.against_glibc, names(rows.PROGRAMS)),
    "own-malloc": (own_malloc.own_malloc, names(rows.PROGRAMS)),
    "attach": (own_malloc.attach, []),
    "give-back": (giving_back.giving_back, names(giving_back.ROWS)),
    "loop-counts": (instructions.loop_counts, names(rows.LOOPS)),
    "program-counts": (instructions.program_counts, names(rows.PROGRAMS)),
    "stack": (costs.stack, []),
    "label": (costs.label, []),
    "mapping": (costs.mapping, []),
    "lifetimes": (costs.lifetimes, []),
    "live": (costs.live, []),
    "memory": (footprint.memory, ["idle", "threads"]),
    "start-up": (footprint.start_up, []),
    "dump": (scale.dump, list(scale.SIZES)),
    "stall": (scale.stall, []),
    "top": (scale.top, list(scale.SIZES)),
    "series": (series.series, series.ROWS),
    "page": (report_page.page, []),
    "check": (scanning.check, names(scanning.CHECKED)),
    "lsan": (scanning.check_against_sanitizer, names(scanning.AGAINST_SANITIZER)),
    "shapes": (scanning.shapes, list(scanning.SHAPES)),
    "agreement": (agreement.agreement, agreement.ROWS),
    "scan": (scanning.scan, list(scanning.SIZES)),
    "why": (asking_why.why, list(asking_why.ROWS)),
    "holders": (scanning.accuracy, []),
    "rate-1": (costs.rate_1, ["python", "g++", "threads"]),
    "ledger": (overhead.ledger, names(rows.PROGRAMS)),
    "fork": (costs.fork, []),
    "record": (cpu_profile.record, []),
}
PACKAGES = ["libc6", "libjemalloc2", "libgoogle-perftools4", "heaptrack", "python3", "redis-server",
            "sqlite3"]


def listing():
    lines = [f"  {name:16}{section.__doc__}" + (f"\n{'':18}rows: {' '.join(picks)}" * bool(picks))
             for name, (section, picks) in SECTIONS.items()]
    return "\n".join(["sections:", *lines, "", "columns:", "  " + " ".join(columns.NAMES)])


def parse_arguments():
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__, epilog=listing(),
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="the default is all")
    parser.add_argument("--rounds", type=int, metavar="N", help="in place of each section's own")
    for name in "rows", "columns":
        parser.add_argument(f"--{name}", type=lambda text: text.split(","), default=[],
                            metavar="A,B", help=f"only these {name}")
    parser.add_argument("--also", action="append", default=[], metavar="NAME=LIBRARY",
                        help="add another build of libheaptally.so as a column")
    options = parser.parse_intermixed_args()

    def refuse_unknown(kind, given, known):
        for name in given:
            if name not in known:
                parser.error(f"no {kind} {name!r}; choose from: {' '.join(known) or 'none'}")

    refuse_unknown("section", options.sections, SECTIONS)
    options.sections = options.sections or list(SECTIONS)
    refuse_unknown("row", options.rows, list(dict.fromkeys(
        row for name in options.sections for row in SECTIONS[name][1])))
    options.also = [text.partition("=")[::2] for text in options.also]
    taken = list(columns.NAMES)
    for name, library in options.also:
        if name in taken or not Path(library).is_file():
            parser.error(f"--also {name}={library}: give a new column's name, =, and a library")
        taken.append(name)
    refuse_unknown("column", options.columns, taken)
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def print_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    disk = support.run("findmnt", "-no", "FSTYPE", "-T", support.BUILD).stdout.split()[-1]
    versions = support.run("dpkg-query", "-W", "-f", "${Package} ${source:Upstream-Version}\n",
                           *PACKAGES, status=None).stdout.splitlines()
    versions.append("g++ " + support.run("g++", "-dumpfullversion").stdout.strip())
    print(f"{model[1] if model else os.uname().machine}, {len(os.sched_getaffinity(0))} cores, "
          f"Linux {os.uname().release}, disk {disk}; load {os.getloadavg()[0]:.1f} at the start.\n"
          f"{', '.join(versions)}.\n")


def main():
    options = parse_arguments()
    plan = Plan(columns.heaptally("heaptally", support.LIBRARY),
                [columns.heaptally(name, library) for name, library in options.also],
                options.rows, options.columns, options.rounds)
    print_machine()
    failures = 0
    for name in options.sections:
        section, row_names = SECTIONS[name]
        if options.rows and not set(options.rows) & set(row_names):
            continue
        print(f"### {section.__doc__}\n\n`./dev bench {name}`\n", flush=True)
        started, targets = time.monotonic(), tables.Targets()
        try:
            section(plan, targets)
            targets.print()
        except (launch.BenchError, OSError, AssertionError) as error:  # support.run asserts
            failures += 1
            print(f"**Not measured**: {error}\n", flush=True)
        print(f"bench: {name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    return 2 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
