"""The manual and the program agree, in both directions: on commands, flags, settings, paths,
metrics and JSON keys. test_install.py has the library's symbols, test_fixtures.py the files."""
import functools
import json
import re
from pathlib import Path

from agents import serving
from fixtures import LEDGER, PROFILE
from puppet import puppet
from support import ROOT, build_host, dump_by_signal, heaptally, heaptally_json, profiled, run

MANUAL = "\n".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])


def first_column(page, heading):
    """The quoted words that begin the rows of the table with that heading."""
    table = (ROOT / "docs" / page).read_text().split(f"| {heading} |")[1].split("\n\n")[0]
    return {word for cell in re.findall(r"^\| (.*?) \|", table, re.M)
            for word in re.findall(r"`(.*?)`", cell)}


COMMANDS = first_column("commands.md", "Command | Described in")
SETTINGS = first_column("commands.md", "`HEAPTALLY_` +")


@functools.cache
def flags_of(command):
    """The help comes from the table that the parser uses. Each flag is a set of its spellings."""
    listed = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)", heaptally(command, "--help").stdout, re.M)
    return [{letter, name} - {""} for letter, name in listed]


def flags_in(text):
    return set(re.findall(r"(?<![\w-])(--[a-z][\w-]*|-[a-z])\b", text))


def test_the_commands_are_the_manuals():
    listed = re.findall(r"^  ([a-z]+)  ", heaptally("--help").stdout, re.M)
    assert set(listed) - {"help"} == COMMANDS


def test_every_flag_in_an_example_exists():
    examples = re.findall(rf"heaptally ({'|'.join(COMMANDS)}) ([^`|;&)\n]*)",
                          MANUAL.replace("\\\n", " "))
    assert len(examples) > 50
    assert not [(command, flag) for command, words in examples
                for flag in flags_in(f" {words}".partition(" -- ")[0])
                if not any(flag in spellings for spellings in flags_of(command))]


def test_every_flag_is_in_the_manual():
    shown = flags_in(MANUAL) | {"--" + name.lower().replace("_", "-") for name in SETTINGS}
    assert not [(command, spellings) for command in COMMANDS for spellings in flags_of(command)
                if not spellings & shown]


def test_the_settings_are_the_manuals():
    """The library warns of a name that it does not know, and takes an empty value for none."""
    done = run("true", env=profiled(**dict.fromkeys([*SETTINGS, "MADE_UP"], "")))
    assert re.findall(r"HEAPTALLY_(\w+)", done.stderr) == ["MADE_UP"]
    table = (ROOT / "dump/base/settings.c").read_text()
    assert set(re.findall(r'^    \{"([A-Z_]+)",', table, re.M)) == SETTINGS


def test_the_paths_are_the_manuals():
    def whole(names):
        return {name if name.startswith("/") else f"/debug/pprof/{name}" for name in names}

    of_time = whole(first_column("time.md", "Path under `/debug/pprof/`"))
    of_heap = whole(first_column("continuous.md", "Path")) - of_time
    with serving(PROFILE) as server:
        assert {server.get(path).status for path in of_heap} == {200}
        assert server.get("/debug/pprof").status == 301
        assert all(b"--profiles" in server.get(path).body for path in of_time)
    routes = "".join(path.read_text() for path in ROOT.glob("tools/agent/serve/*.c"))
    assert set(re.findall(r'\{"(/[^"]*)", ', routes)) - {"/debug/pprof"} <= of_heap | of_time


def test_the_metrics_are_the_manuals():
    with serving(PROFILE) as server, puppet() as host, serving("--all", host.pid) as service:
        text = (server.get("/metrics").body + service.get("/metrics").body).decode()
    types = dict(re.findall(r"^# TYPE heaptally_(\w+) (\w+)\nheaptally_\1[ {]", text, re.M))
    assert types == {name: "counter" if name.endswith("_total") else "gauge"
                     for name in first_column("continuous.md", "`heaptally_` +")}
    assert 'heaptally_site_live_bytes{site="' in text


def keys_in(value):
    if isinstance(value, list):
        return {key for item in value for key in keys_in(item)}
    if isinstance(value, dict):
        return {*value, *keys_in(list(value.values()))}
    return set()


def documented_keys():
    """For each row of the manual's table, its keys, with those that a word in capitals stands for;
    and every word that the section quotes."""
    section = (ROOT / "docs/commands.md").read_text().split("## JSON")[1].split("\n## ")[0]

    def quoted(text):
        return set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", text))))

    groups = {name: quoted(text) for name, text in
              re.findall(r"^- ([A-Z]+) is ([^.]*)", section, re.M)}
    rows = {}
    for line, text in re.findall(r"^\| `([^`]*)`[^|]*\| (.*) \|$", section, re.M):
        named = [keys for name, keys in groups.items() if name in text]
        rows[line] = quoted(text).union(*named) - groups.keys()
    return rows, quoted(section)


# Words in the table that are no keys, or are inside a list that is empty here.
NOT_PRINTED = {"top --traces": {"rows"}, "diff --traces": {"rows", "callers"}, "info": {"all"},
               "lifetimes": {"top", "alloc_objects", "from_ns", "to_ns"}, "holders": {"reason"}}


def report(command, *words):
    heaptally(command, "--json", "-o", "report.json", *words, status=int(command == "check"))
    return json.loads(Path("report.json").read_text())


def test_the_json_keys_are_the_manuals():
    rows, quoted = documented_keys()
    quoted |= first_column("memory.md", "Key")
    Path("rules").write_text("leak:nothing\n")
    with puppet() as host:
        before = dump_by_signal(host.pid)
        host.do("label")
        host.do("first", 10, 1000)
        dump = dump_by_signal(host.pid)
        operands = {
            "top": [[dump], ["--peak", LEDGER]],
            "diff": [["--fail-over", "1G", before, dump]],
            "diff --traces": [[before, dump]],
            "holders": [[host.pid]],
            "check": [["--suppressions", "rules", "--gen-suppressions", "--",
                       build_host("holders/endings.cc"), "keep",
                       "lose"]],
            "info": [[dump], ["--all", host.pid]],
            "info BEFORE AFTER": [[before, dump]],
        }
        for line, keys in rows.items():
            command = [word for word in line.split() if not word.isupper()]
            printed = keys_in([report(*command, *words) for words in operands.get(line, [[dump]])])
            assert not keys - NOT_PRINTED.get(line, set()) - printed, line
            assert not printed - quoted, line
        [row] = heaptally_json("ps", host.pid)["rows"]
    sentence = re.search(r"`ps --json` has `rows` with([^;]*)", MANUAL)[1]
    assert set(row) == set(re.findall(r"`(\w+)`", sentence))
