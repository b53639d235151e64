"""The section on recording time."""
import os
import re
import subprocess
import time

import launch
import rounds
import rows as work
import support
import tables

FREQUENCY = 100
PERF = ["perf", "record", "-q", "-N", "-e", "task-clock", "-F", FREQUENCY, "--call-graph", "dwarf"]
RECORD = [support.COMMAND, "record", "--frequency", FREQUENCY]
# The words that record a pid into the file `profile`, and whether that has begun.
RECORDERS = {
    "record": ([*RECORD, "-o", "profile"], lambda folder: (folder / "said").read_text()),
    "record-wall": ([*RECORD, "--kind", "wall", "-o", "profile"],
                    lambda folder: (folder / "said").read_text()),
    "perf": ([*PERF, "-o", "profile", "-p"],
             lambda folder: (folder / "profile").exists() and (folder / "profile").stat().st_size),
}


def count_samples(column, folder):
    if column.name == "perf":
        text = support.run("perf", "report", "--stats", "-i", folder / "profile").stdout
        return int(re.search(r"SAMPLE events: +(\d+)", text + "SAMPLE events: 0")[1])
    return support.heaptally_json("top", "--type", "samples", folder / "profile")["total"]


def run_redis(column, folder):
    own_cost = {}

    def drive(server, _):
        words, has_begun = RECORDERS[column.name]
        with open(folder / "said", "w") as said:
            recorder = subprocess.Popen([*map(str, words), str(server.pid)], cwd=folder,
                                        stderr=said)
        while not has_begun(folder) and recorder.poll() is None:
            time.sleep(0.002)
        work.load_redis(server, folder)
        if recorder.returncode is None:
            _, recorder.returncode, usage = os.wait4(recorder.pid, 0)
            own_cost["recorder_ns"] = (usage.ru_utime + usage.ru_stime) * 1e9
        if recorder.returncode or not own_cost:
            raise launch.BenchError(f"{column.name} failed: {(folder / 'said').read_text()}")

    figures = launch.execute(["redis-server", "--port", 0, "--unixsocket", "socket", "--save", ""],
                             column, folder, drive if column.name in RECORDERS else work.load_redis)
    if column.name in (*RECORDERS, "gperftools-cpu"):
        figures["samples"] = count_samples(column, folder)
        if not figures["samples"]:
            raise launch.BenchError(f"{column.name} took no samples")
    return figures | own_cost


REDIS = work.Row("redis", "redis, the server's CPU time", run_redis, "cpu_ns")


def record(plan, targets):
    """Recording time, at 100 samples a second"""
    base = plan.build
    others = [base.but(name=name, baseline=base.name) for name in ("control", *RECORDERS)]
    gperftools = base.but(name="gperftools-cpu", baseline=base.name, writes_to_stderr=True).setting(
        LD_PRELOAD=f"{base.variables['LD_PRELOAD']} libprofiler.so.0", CPUPROFILE="profile",
        CPUPROFILE_FREQUENCY=FREQUENCY)
    columns = plan.columns([base, *others, gperftools])
    results = rounds.by_row([REDIS], columns, plan.rounds(41))

    def cell(column, figure, unit):
        if not results.has(REDIS, column.name, figure):
            return ""
        return unit(results.series(REDIS, column.name, figure).median)

    def cpu_time(column):
        return results.series(REDIS, column.name)

    tables.table("redis under heaptally: the server's CPU time, as a ratio to that with no "
                 "recording (quartiles; worst run).",
                 ["Recorder", "Ratio", "Samples", "The recorder's own CPU time"],
                 [[column.name, tables.ratio_spread(cpu_time(column), cpu_time(base)),
                   cell(column, "samples", "{:.0f}".format),
                   cell(column, "recorder_ns", tables.milliseconds)] for column in columns[1:]])
    for column in columns:
        if column.name == "record":
            targets.at_most("redis during `record --kind cpu`", base,
                            cpu_time(column) / cpu_time(base), 1.02, tables.ratio)
