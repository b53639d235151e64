"""The section on what Python frames cost, beside memray."""
import columns as known
import conda
import launch
import overhead
import rounds
import support
import tables
from rows import Row


def script_row(name, title, script, interpreter, allocator):
    def run(column, folder):
        # memray is a module of the interpreter's, so its words go between that and the script.
        argv = [interpreter, *column.wrapper, launch.WORKLOADS / script]
        column = column.but(wrapper=()).setting(PYTHONMALLOC=allocator, PYTHONHASHSEED=0)
        return launch.execute(argv, column, folder)
    return Row(name, title, run, "wall_ns")


def memray(name, *flags):
    return known.GLIBC.but(name=name, baseline="glibc", writes_to_stderr=True,
                           wrapper=("-m", "memray", "run", "--quiet", "-o", "memray.bin", *flags))


ROWS = {
    "json": ("Parsing JSON, small objects in pools", "parse_json.py", "pymalloc"),
    "json-malloc": ("Parsing JSON, with PYTHONMALLOC=malloc", "parse_json.py", "malloc"),
    "tree": ("Copying a syntax tree, small objects in pools", "copy_and_print.py", "pymalloc"),
    "tree-malloc": ("Copying a syntax tree, with PYTHONMALLOC=malloc", "copy_and_print.py",
                    "malloc"),
    "echo": ("An asyncio echo server", "echo.py", "pymalloc"),
}


def python_frames(plan, targets):
    """Python frames"""
    has_memray = conda.can_install()
    interpreter = (conda.installed("python=3.11", "memray") / "python3" if has_memray
                   else support.PYTHON)
    rows = plan.rows([script_row(name, title, script, interpreter, allocator)
                      for name, (title, script, allocator) in ROWS.items()])
    frames_off = plan.build.but(name="frames-off", baseline="glibc").setting(HEAPTALLY_PYTHON=0)
    glibc = known.GLIBC.but(baseline="glibc")
    columns = plan.columns([glibc, frames_off, plan.build.but(baseline="frames-off")])
    cpu_rows = [row.by_cpu_time() for row in rows]
    results = overhead.compare(cpu_rows, columns, plan.rounds(21), rounds.on_one_core)
    if has_memray:
        overhead.compare(rows, plan.columns(
            [glibc, memray("memray"), memray("memray-native", "--native")]), plan.rounds(3))
    for row in cpu_rows:
        if results.has(row, "heaptally", row.figure):
            cost = results.series(row, "heaptally") / results.series(row, "frames-off")
            targets.at_most(f"{row.title}, to no Python frames", plan.build, cost, 1.03,
                            tables.ratio)
