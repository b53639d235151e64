"""The sections on what Python's frames, small objects and holders cost."""
import json

import columns as known
import conda
import launch
import overhead
import rounds
import scale
import support
import tables
from rows import Row


def script_row(name, title, script, interpreter):
    def run(column, folder):
        # memray is a module of the interpreter's, so its words go between that and the script.
        argv = [interpreter, *column.wrapper, launch.WORKLOADS / script]
        column = column.but(wrapper=()).setting(PYTHONHASHSEED=0)
        return launch.execute(argv, column, folder)
    return Row(name, title, run, "wall_ns")


TRACEMALLOC = known.GLIBC.but(name="tracemalloc", baseline="glibc", wrapper=("-X", "tracemalloc"))


def memray(name, *flags):
    return known.GLIBC.but(name=name, baseline="glibc", writes_to_stderr=True,
                           wrapper=("-m", "memray", "run", "--quiet", "-o", "memray.bin", *flags))


# With the most that each may cost.
ROWS = {
    "web": ("A Flask application", "web_app.py", 1.03),
    "json": ("Parsing JSON", "parse_json.py", 1.08),
    "tree": ("Copying a syntax tree", "copy_and_print.py", 1.08),
    "echo": ("An asyncio echo server", "echo.py", 1.08),
    "arithmetic": ("A loop of integer arithmetic", "arithmetic.py", 1.08),
}


def python_frames(plan, targets):
    """Python's frames and small objects"""
    has_peers = conda.can_install()
    interpreter = (conda.installed("python=3.11", "memray", "flask") / "python3" if has_peers
                   else support.PYTHON)
    rows = plan.rows([script_row(name, title, script, interpreter)
                      for name, (title, script, _) in ROWS.items() if has_peers or name != "web"])
    python_off = plan.build.but(name="python-off", baseline="glibc").setting(HEAPTALLY_PYTHON=0)
    glibc = known.GLIBC.but(baseline="glibc")
    columns = plan.columns([glibc, python_off, plan.build.but(baseline="python-off")])
    cpu_rows = [row.by_cpu_time() for row in rows]
    results = overhead.compare(cpu_rows, columns, plan.rounds(21), rounds.on_one_core)
    memrays = [memray("memray"), memray("memray-objects", "--trace-python-allocators")]
    overhead.compare(cpu_rows, plan.columns([glibc, TRACEMALLOC, *memrays * has_peers]),
                     plan.rounds(3))
    for row in cpu_rows:
        if results.has(row, "heaptally", row.figure):
            cost = results.series(row, "heaptally") / results.series(row, "python-off")
            targets.at_most(f"{row.title}, to HEAPTALLY_PYTHON=0", plan.build, cost,
                            ROWS[row.name][-1], tables.ratio)


def scan_objects(build, folder):
    with support.started(support.PYTHON, launch.WORKLOADS / "many_objects.py", 10_000_000,
                         env=build.environment()) as program:
        program.stdout.readline()
        timed = known.Column("holders", {}, wrapper=("time", "-f", "%M", "-o", "peak",
                                                     support.COMMAND))
        figures = launch.execute(["holders", program.pid, "--json"], timed, folder)
    report = json.loads((folder / "stdout").read_text())
    if report["objects"] < 10_000_000 or "SESSIONS" not in report["rows"][0]["holders"][0]["root"]:
        raise launch.BenchError("the scan did not find the objects' holder")
    return figures | {"peak_bytes": int((folder / "peak").read_text()) * support.KIB}


def python_scan(plan, targets):
    """Scanning a large Python heap"""
    row = Row("objects", "10,000,000 objects", scan_objects)
    results = rounds.by_column([row], [plan.build], plan.rounds(3))
    scale.print_figures([(row, plan.build)], [("wall_ns", "time", tables.milliseconds),
                                              ("cpu_ns", "CPU time", tables.milliseconds),
                                              ("peak_bytes", "memory", tables.mebibytes)], results)
    targets.at_most("Ten million Python objects", plan.build,
                    results.series(row, plan.build.name, "wall_ns"), 8e9, tables.milliseconds)
