"""What has been released stays, since scripts and scrapers use it. A release adds to these lists,
and nothing leaves them. test_install.py has the library's symbols, test_fixtures.py the files."""
import json
import re

import pytest

from agents import serving
from fixtures import LEDGER, PROFILE
from puppet import puppet
from support import dump_by_signal, heaptally, profiled, run

FILTERS = "--focus --ignore --hide --show --tagfocus --tagignore --tagshow --taghide"
STORE = """--service --version --label --token-file --basic-auth-file --tenant-file --protocol
           --project --timeout --max-samples --max-size"""
FLAGS = {
    "run": f"""--rate -o,--out --signal --at-exit --exit-pid --peak --interval --keep --depth
               --memory --seed --labels --thread-names --ledger --growth --near-limit --cgroup
               --thread --mappings --lifetimes
               --no-at-exit --serve --serve-token-file --no-auth --allow-rate --serve-interval
               --history --push --push-interval --profiles {STORE}""",
    "top": f"""-t,--type -n,--rows --cum --traces --lines --debug-dir --by --older-than
               --younger-than --peak --watch --interval --own --raw --fold --json -o,--output
               {FILTERS}""",
    "diff": f"""-t,--type -n,--rows --by --fail-over --peak --debug-dir --raw --fold --json
                --fail-row-over --strict --traces --lines --own -o,--output {FILTERS}""",
    "leaks": f"""-n,--rows --lines --debug-dir --by --raw --fold --json -o,--output
                 -t,--type --traces --own {FILTERS}""",
    "lifetimes": f"""-n,--rows --temporary --lines --debug-dir --seconds --rate --own --raw --fold
                     --json -o,--output {FILTERS}""",
    "holders": f"""--pause --read-swap --scan-memory -n,--rows --lines --debug-dir --own --raw
                   --fold --json -o,--output {FILTERS}""",
    "check": """--children --suppressions -n,--rows --debug-dir --scan-memory --own --raw --fold
                --json -o,--output""",
    "tags": f"-t,--type -n,--rows --by --peak --json -o,--output {FILTERS}",
    "info": f"-t,--type --peak --json -o,--output {FILTERS}",
    "report": f"-o,--output -t,--type --peak --debug-dir --own --raw --fold {FILTERS}",
    "merge": f"-o,--output --peak --debug-dir {FILTERS}",
    "convert": f"""--to -o,--output -t,--type --lines --peak --debug-dir --raw --fold --base
                   --nodes {FILTERS}""",
    "symbolize": f"-o,--output --peak --debug-dir {FILTERS}",
    "ps": "--json",
    "dump": "-o,--output --peak --seconds --rate --holders --pause --read-swap --scan-memory",
    "rate": "",
    "serve": "-l,--listen --token-file --no-auth --allow-rate --interval --history --profiles",
    "push": f"--to --interval --once --from-now --state --profiles {STORE}",
    "record": "-k,--kind --seconds --frequency --no-preload -o,--output",
}
for name in FLAGS.keys() - {"ps", "rate", "check"}:
    FLAGS[name] += " --all"
SETTINGS = """RATE OUT SIGNAL AT_EXIT EXIT_PID PEAK INTERVAL KEEP DEPTH MEMORY SEED LABELS
              THREAD THREAD_NAMES LEDGER GROWTH NEAR_LIMIT CGROUP MAPPINGS LIFETIMES""".split()
ROUTES = {"/": 200, "/metrics": 200, "/debug/pprof": 301, "/debug/pprof/": 200,
          "/debug/pprof/heap": 200, "/debug/pprof/allocs": 200, "/debug/pprof/symbol": 200}
# Without --profiles, these say how to turn them on.
TIME_ROUTES = ["/debug/fgprof", *(f"/debug/pprof/{name}"
                                  for name in ("profile", "wall", "goroutine", "mutex", "block"))]
METRICS = {
    "gauge": """live_bytes live_objects peak_bytes site_live_bytes sampling_rate_bytes live_samples
                ledger_bytes""",
    "counter": """allocated_bytes_total allocated_objects_total site_allocated_bytes_total
                  samples_total dropped_samples_total""",
}


def within(key, inner):
    return " ".join(f"{key}.{name}" for name in inner.split())


HEADING = "type unit total low high unfiltered_total peak warnings"
CHANGE = "before after delta low high significant detectable detectable_at_finer_rate"
MEMORY_LINES = """live untouched rounding slab_free thread_caches unreturned metadata heaptally
                  stacks files shared mappings other_anonymous unplaced"""
JSON_KEYS = {
    "top DUMP": f"""{HEADING} selected_total
                    {within("rows", "name flat cum low high cum_low cum_high callers")}""",
    "top --traces DUMP": f"{HEADING} selected_total {within('traces', 'value low high stack')}",
    "top --peak LEDGER": "peak.uptime_ns peak.sampled",
    "tags DUMP": f"""{HEADING} labels.key labels.unlabelled
                     {within("labels.values", "value total low high")}""",
    "diff --fail-over 1G DUMP DUMP": f"""type unit paired finer_rate warnings gate.limit
        gate.tripped {within("total", CHANGE)} {within("rows", f"name callers {CHANGE}")}""",
    "lifetimes DUMP": f"""{HEADING} duration_ns {within("rows", "name allocations low high freed")}
        {within("rows", "per_second temporary temporary_share median_ns few_samples callers")}
        {within("rows.sizes", "smallest largest objects")} rows.lifetimes""",
    "leaks DUMP": f"""type unit dumps processes warnings notes
                      {within("rows", "name verdict bytes_per_hour live_bytes reason callers")}""",
    "info DUMP": f"""{HEADING} program pid host run reason merged uptime_ns forked_ns finest_rate
        coarsest_rate samples_taken samples_live samples_dropped time_ns rate
        {within("types", "type unit total")} {within("memory", "total total_is_rss swapped notes")}
        {within("memory.lines", MEMORY_LINES)}""",
    "ps PID": within("rows", "pid parent program live_bytes peak_bytes resident_bytes rate"),
}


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
        assert all(b"--profiles" in server.get(path).body for path in TIME_ROUTES)


def test_every_metric_keeps_its_name_and_type():
    with serving(PROFILE) as server:
        text = server.get("/metrics").body.decode()
    for kind, names in METRICS.items():
        for name in names.split():
            assert re.search(rf"^# TYPE heaptally_{name} {kind}\nheaptally_{name}[ {{]", text, re.M)
    assert 'heaptally_site_live_bytes{site="' in text


def keys_in(value, prefix=""):
    if isinstance(value, list):
        return {key for item in value for key in keys_in(item, prefix)}
    if isinstance(value, dict):
        return {key for name, inner in value.items()
                for key in (prefix + name, *keys_in(inner, f"{prefix}{name}."))}
    return set()


def test_every_json_report_keeps_its_keys():
    with puppet() as host:
        host.do("label")
        host.do("first", 10, 1000)
        operands = {"DUMP": dump_by_signal(host.pid), "LEDGER": LEDGER, "PID": host.pid}
        for line, keys in JSON_KEYS.items():
            done = heaptally(*(operands.get(word, word) for word in line.split()), "--json")
            assert not set(keys.split()) - keys_in(json.loads(done.stdout)), line
