"""The sections on single operations: a stack, a label, a free, a fork, and rate 1."""
import columns as known
import evidence
import launch
import rounds
import rows as work
import tables

SHALLOW, DEEP = (work.workload("stack" + str(frames), f"sampled malloc and free, {frames} frames",
                               "loops.c", "pair", frames=frames, iterations=40_000)
                 for frames in (20, 40))
LABEL = work.workload("label", "label push and pop, with a 36-byte value", "loops.c", "label",
                      iterations=500_000)
MAP = work.workload("map", "mmap and munmap of 256 KiB, untouched", "loops.c", "map",
                    iterations=5000)
FEW_LIVE, MANY_LIVE = (work.workload(f"live{count}", f"{count:,} live samples", "live_samples.c",
                                     samples=count, iterations=2_000_000)
                       for count in (1000, 100_000))
FORKS = [work.workload(f"fork{count}", f"{count:,} stacks, each with a live sample",
                       "many_stacks.c", "fork", stacks=count, figure="fork_ns")
         for count in (1000, 65536)]
ONE_THREAD, TWO_THREADS = (work.slots(f"threads{count}", title, threads=count, iterations=100_000)
                           for count, title in ((1, "1 thread"), (2, "2 threads")))


def stack(plan, targets):
    """A warm stack"""
    builds = [known.at_rate_1(build) for build in plan.builds()]
    for build in builds:
        for row, frames in (SHALLOW, 20), (DEEP, 40):
            if round(found := evidence.prove(row, build).frames) != frames:
                raise launch.BenchError(f"{build.name} saw {found:.1f} frames of {frames}")
    results = rounds.by_column([SHALLOW, DEEP], builds, plan.rounds(21))
    tables.time_grid("Time at rate 1", [SHALLOW, DEEP], builds, results)
    for build in builds:
        targets.at_most("20 warm frames: the time at 40, less that at 20", build,
                        results.series(DEEP, build.name) - results.series(SHALLOW, build.name),
                        300, tables.nanoseconds)


def label(plan, targets):
    """A label"""
    results = rounds.by_row([LABEL], plan.builds(), plan.rounds(21))
    tables.time_grid("Time", [LABEL], plan.builds(), results)
    for build in plan.builds():
        targets.at_most(LABEL.title, build, results.series(LABEL, build.name), 50,
                        tables.nanoseconds)


def mapping(plan, targets):
    """A mapping and its unmapping"""
    off = plan.build.but(name="mappings-off").setting(HEAPTALLY_MAPPINGS=0)
    columns = [known.JEMALLOC, *plan.builds(), off]
    for build in plan.builds():
        evidence.prove_mappings(MAP, build)
    results = rounds.by_row([MAP], columns, plan.rounds(41))
    tables.time_grid("Time", [MAP], columns, results)
    for build in plan.builds():
        targets.at_most(MAP.title, build,
                        results.series(MAP, build.name) / results.series(MAP, "jemalloc"), 1.25,
                        tables.ratio)


def lifetimes(plan, targets):
    """What lifetimes add to a sample"""
    kept = known.at_rate_1(plan.build)
    columns = [kept, kept.but(name="lifetimes-off").setting(HEAPTALLY_LIFETIMES=0)]
    tables.time_grid("Time at rate 1", [SHALLOW], columns,
                     rounds.by_row([SHALLOW], columns, plan.rounds(21)))


def live(plan, targets):
    """Freeing while many samples are live"""
    builds = [build.setting(HEAPTALLY_RATE=0) for build in plan.builds()]
    results = rounds.by_column([FEW_LIVE, MANY_LIVE], builds, plan.rounds(21))
    for figure, what in (("ns", "A free and a malloc in 1,024 slots"),
                         ("free_ns", "A free alone, of 100,000 objects in turn")):
        tables.time_grid(what, [FEW_LIVE, MANY_LIVE], builds, results, figure)
        for build in builds:
            many, few = (results.series(row, build.name, figure) for row in (MANY_LIVE, FEW_LIVE))
            targets.at_most(f"{what}: 100,000 live samples to 1,000", build, many / few, 1.1,
                            tables.ratio)


def fork(plan, targets):
    """The pause at fork"""
    columns = [known.at_rate_1(column) for column in plan.columns(
        [known.JEMALLOC, plan.build, *plan.other_builds, *known.with_ledger_files(plan.build)])]
    tables.time_grid("The parent's time in fork", FORKS, columns,
                     rounds.by_row(FORKS, columns, plan.rounds(11)))


def against_heaptrack(plan, targets, rows):
    # Like for like: heaptrack reads no Python frames.
    builds = [known.at_rate_1(build).setting(HEAPTALLY_AT_EXIT=1, HEAPTALLY_PYTHON=0)
              for build in plan.builds()]
    columns = [known.JEMALLOC, *builds, known.HEAPTRACK]
    results = rounds.by_row(rows, columns, plan.rounds(6))
    tables.time_grid("From start to exit, with the profile written", rows, columns, results)
    for row in rows:
        for build in builds:
            targets.at_least(f"{row.title}: speed against heaptrack's", build,
                             results.series(row, "heaptrack") / results.series(row, build.name),
                             2.5, tables.times)


def with_two_threads(plan, targets):
    builds = [known.at_rate_1(build) for build in plan.builds()]
    results = rounds.by_column([ONE_THREAD, TWO_THREADS], builds, plan.rounds(21))
    tables.time_grid("Elapsed time for each free and malloc in 1,024 slots",
                     [ONE_THREAD, TWO_THREADS], builds, results)
    for build in builds:
        one, two = (results.series(row, build.name) for row in (ONE_THREAD, TWO_THREADS))
        targets.at_least("What two threads get through, against one", build, one / two, 1,
                         tables.times)


def rate_1(plan, targets):
    """Every allocation recorded"""
    against_heaptrack(plan, targets, plan.rows([work.PYTHON, work.COMPILER]))
    if plan.wants("threads"):
        with_two_threads(plan, targets)
