"""The sections on a program that keeps its own malloc, from its start or after an attach."""
import dataclasses
import shlex

import columns as known
import conda
import evidence
import launch
import overhead
import rounds
import rows as work
import support
import tables

ATTACH = f"{shlex.quote(str(support.COMMAND))} attach $TARGET 2>attach.log"
HEAPTRACK = """touch attach.log; heaptrack -o heaptrack -p $TARGET >attach.log 2>&1 &
for try in $(seq 600); do grep -q 'injection finished' attach.log && break
    [ $try != 600 ] && kill -0 $! || exit 1; sleep 0.05; done"""


def own_malloc(plan, targets):
    """Real programs on their own malloc"""
    gate = launch.built("gate.c", "-shared", "-fPIC")
    plain = known.Column("plain", {"LD_PRELOAD": gate}, baseline="plain")
    own = plain.but(name="own", prove=evidence.of_heaptally).setting(
        LD_PRELOAD=f"{gate} {support.OWN_LIBRARY}")
    attached = plain.but(name="attached").setting(ATTACH=ATTACH)
    rows = [row.by_cpu_time() for row in plan.rows(work.PROGRAMS)]
    columns = plan.columns([plain, plain.but(name="control"), own, attached])
    results = columns and overhead.compare(rows, columns, plan.rounds(15), rounds.on_one_core)
    for row in rows:
        for column in own, attached:
            if column in columns:
                cost = results.series(row, column.name) / results.series(row, "plain")
                targets.at_most(f"{row.title}, to its own malloc", column, cost, 1.03, tables.ratio)


def attach_to_idle_threads(interpreter):
    def run(column, folder):
        script = launch.WORKLOADS / "parse_json.py"
        with support.started(interpreter, launch.WORKLOADS / "idle_threads.py", script, cwd=folder,
                             env=known.GLIBC.environment(PYTHONHASHSEED=0)) as program:
            program.stdout.readline()
            support.run("sh", "-c", column.variables.get("ATTACH", "sleep 0.05"), cwd=folder,
                        env=column.environment(TARGET=program.pid))
            pause, cpu = program.communicate("\n", launch.TIME_LIMIT)[0].split()[-2:]
        return {"pause_ns": float(pause), "cpu_ns": float(cpu)}
    return work.Row("idle", "Python with 16 threads", run, "pause_ns")


def attach(plan, targets):
    """The pause of an attach"""
    has_memray = conda.can_install()
    interpreter = (conda.installed("python=3.11", "memray", "flask") / "python3" if has_memray
                   else support.PYTHON)
    commands = {"attached": ATTACH, "heaptrack-p": HEAPTRACK}
    if has_memray:
        commands["memray-attach"] = f"{interpreter} -m memray attach -o memray.bin $TARGET"
    plain = known.Column("plain", {}, baseline="plain")
    columns = plan.columns([plain, *(plain.but(name=name).setting(ATTACH=command)
                                     for name, command in commands.items())])
    row, count = attach_to_idle_threads(interpreter), plan.rounds(9)
    results = rounds.by_row([row], columns, count)
    tables.time_grid("The longest pause that a thread saw", [row], columns, results)
    overhead.print_ratios([dataclasses.replace(row.by_cpu_time(), title="Then parsing JSON")],
                          columns, results, count)
    for column in columns:
        if column.name == "attached":
            targets.at_most("The pause of an attach", column, results.series(row, "attached"), 5e6,
                            tables.milliseconds)
