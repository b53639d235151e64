"""What has been released stays, since scripts and scrapers use it. A release adds to these lists,
and nothing leaves them. test_install.py has the library's symbols, test_fixtures.py the files."""
import re

import pytest

from agents import serving
from fixtures import PROFILE
from support import heaptally, profiled, run

FILTERS = "--focus --ignore --hide --show --tagfocus --tagignore --tagshow --taghide"
STORE = """--service --version --label --token-file --basic-auth-file --tenant-file --protocol
           --project --timeout --max-samples --max-size"""
FLAGS = {
    "run": f"""--rate -o,--out --signal --at-exit --exit-pid --peak --interval --keep --depth
               --memory --seed --labels --thread-names --ledger --growth --near-limit --cgroup
               --thread
               --no-at-exit --serve --serve-token-file --no-auth --allow-rate --serve-interval
               --history --push --push-interval {STORE}""",
    "top": f"""-t,--type -n,--rows --cum --traces --lines --debug-dir --by --older-than
               --younger-than --peak --watch --interval --own --raw --fold --json -o,--output
               {FILTERS}""",
    "diff": f"""-t,--type -n,--rows --by --fail-over --peak --debug-dir --raw --fold --json
                --fail-row-over --strict --traces --lines --own -o,--output {FILTERS}""",
    "leaks": f"""-n,--rows --lines --debug-dir --by --raw --fold --json -o,--output
                 -t,--type --traces --own {FILTERS}""",
    "tags": f"-t,--type -n,--rows --by --peak --json -o,--output {FILTERS}",
    "info": f"-t,--type --peak --json -o,--output {FILTERS}",
    "report": f"-o,--output -t,--type --peak --debug-dir --own --raw --fold {FILTERS}",
    "merge": f"-o,--output --peak --debug-dir {FILTERS}",
    "convert": f"--to -o,--output -t,--type --lines --peak --debug-dir --raw --fold {FILTERS}",
    "symbolize": f"-o,--output --peak --debug-dir {FILTERS}",
    "ps": "--json",
    "dump": "-o,--output --peak --seconds --rate",
    "rate": "",
    "serve": "-l,--listen --token-file --no-auth --allow-rate --interval --history",
    "push": f"--to --interval --once --from-now --state {STORE}",
}
SETTINGS = """RATE OUT SIGNAL AT_EXIT EXIT_PID PEAK INTERVAL KEEP DEPTH MEMORY SEED LABELS
              THREAD THREAD_NAMES LEDGER GROWTH NEAR_LIMIT CGROUP""".split()
ROUTES = {"/": 200, "/metrics": 200, "/debug/pprof": 301, "/debug/pprof/": 200,
          "/debug/pprof/heap": 200, "/debug/pprof/allocs": 200, "/debug/pprof/symbol": 200}


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_keeps_its_flags(command):
    """The help comes from the table that the parser uses."""
    listed = re.findall(r"^  (?:(-\w,) |    )(--[\w-]+)", heaptally(command, "--help").stdout, re.M)
    offered = {letter + name for letter, name in listed} | {name for _, name in listed}
    assert not {"-h,--help", *FLAGS[command].split()} - offered


def test_the_library_knows_every_setting():
    """It warns of a name that it does not know, and takes an empty value for none."""
    done = run("true", env=profiled(**dict.fromkeys([*SETTINGS, "MADE_UP"], "")))
    assert re.findall(r"HEAPTALLY_(\w+)", done.stderr) == ["MADE_UP"]


def test_every_route_answers():
    with serving(PROFILE) as server:
        assert {path: server.get(path).status for path in ROUTES} == ROUTES
