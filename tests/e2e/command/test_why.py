"""`heaptally why`, the peak in every dump and pinned_space, on a program with known troubles."""
import contextlib
import json
import os
import signal
from pathlib import Path

import pytest

from fixtures import LEDGER, PROFILE
from pprof_file import Profile
from puppet import core_of
from support import (COMMAND, HOSTS, MIB, build_host, dump_by_signal, environment, flats,
                     heaptally, heaptally_json, profiled, refusal, started)

SOURCE = "why/troubles.c"
TROUBLES = {"lost", "growing", "fragmented"}


def program():
    return build_host(SOURCE, "-g")


@contextlib.contextmanager
def having(trouble, *wrapper, env=None):
    with started(*wrapper, program(), trouble, env=env or profiled(rate="64K", seed=1)) as host:
        assert host.stdout.readline() == "ready\n"
        yield host


def checked(answer):
    assert sum(finding["bytes"] for finding in answer["findings"]) == answer["total"]
    assert all(finding["bytes"] >= 0 for finding in answer["findings"])
    return answer


def why(*words):
    return checked(heaptally_json("why", *words))


def why_of_command(*argv, status):
    heaptally("why", "--json", "-o", "why.json", "--", *argv, status=status)
    return checked(json.loads(Path("why.json").read_text()))


def verdicts(answer):
    return [(finding["kind"], finding["name"]) for finding in answer["findings"] if finding["type"]]


def test_a_service_gets_its_lines_its_holder_and_all_of_its_rss():
    with having("leaks", "sh", "-c", '"$@"; exit', "sh") as host:
        answer = why(host.pid)
        text = heaptally("why", host.pid).stdout
    assert verdicts(answer) == [("lost", "lose"), ("growing", "remember"), ("steady", "load_table")]
    lost, growing = answer["findings"][:2]
    lines = (HOSTS / SOURCE).read_text().splitlines()
    assert lost["file"].endswith(SOURCE) and "the line that loses" in lines[lost["line"] - 1]
    assert (lost["holder"], growing["holder"]) == (None, "history")
    assert (answer["processes"], answer["rss"], answer["summary"]) == (2, answer["total"], None)
    assert f"lose troubles.c:{lost['line']}" in text and "held by history" in text
    assert len(text.splitlines()) <= 24 and max(map(len, text.splitlines())) <= 100


def test_stored_sources_agree_with_the_other_commands():
    os.mkdir("dumps")
    with having("leaks", env=profiled(rate="64K", seed=1, out="dumps/")) as host:
        dump = dump_by_signal(host.pid, "dumps")
        core = core_of(host.pid)
    answer, rows = why(dump), flats(dump)
    assert verdicts(answer)[:2] == [("growing", "lose"), ("growing", "remember")]
    for finding in answer["findings"][:2]:
        assert finding["bytes"] == pytest.approx(rows[finding["name"]], rel=0.1)
    assert answer["rss"] == heaptally_json("info", dump)["memory"]["total"]
    assert verdicts(why("dumps")) == verdicts(answer)
    of_core = why(core)
    assert verdicts(of_core)[:2] == [("lost", "lose"), ("growing", "remember")]
    assert of_core["rss"] is None


def test_files_of_the_first_release_get_an_answer():
    assert why(PROFILE)["findings"] and why(LEDGER)["findings"]


def test_a_healthy_program_has_no_trouble():
    with having("none") as host:
        answer = why(host.pid)
    assert not TROUBLES & {finding["kind"] for finding in answer["findings"]}
    assert (answer["summary"], answer["peak"]) == ("No trouble found.", None)


def test_mappings_that_pile_up_are_named():
    with having("mappings") as host:
        assert verdicts(why(host.pid))[0] == ("growing", "map_more")


def test_growth_that_cannot_be_seen_is_no_all_clear():
    with having("arena") as host:
        answer = why(host.pid)
    assert answer["findings"][0]["kind"] == "unseen" and "cannot see" in answer["summary"]


def test_a_process_that_is_not_profiled_gets_the_kernels_figures_and_the_next_step():
    with having("leaks", env=environment()) as host:
        answer = why(host.pid)
    first = answer["findings"][0]
    assert first["kind"] == "unseen" and first["bytes"] > 60 * MIB and answer["bytes_per_hour"] > 0
    assert "heaptally run" in first["advice"]
    assert "no such process" in refusal("why", host.pid)


def test_a_closer_look_puts_the_rate_back():
    with having("leaks", env=profiled(seed=1)) as host:
        assert verdicts(why(host.pid, "--seconds", "1"))[0] == ("lost", "lose")
        facts = heaptally_json("info", host.pid)
    assert facts["finest_rate"] < facts["rate"] == MIB // 2
    assert "needs a running process" in refusal("why", PROFILE, "--seconds", "1")


def test_the_few_objects_that_pin_slabs_are_named_in_a_pid_a_dump_and_a_core():
    with having("fragments", env=profiled(rate="16K", seed=1)) as host:
        assert verdicts(why(host.pid))[0] == ("fragmented", "keep_token")
        sources = [host.pid, dump_by_signal(host.pid)]
        reports = [(heaptally_json("top", "--type", "pinned_space", source),
                    heaptally_json("info", source)) for source in sources]
        core = core_of(host.pid)
    reports.append((heaptally_json("top", "-t", "pinned_space", core),
                    heaptally_json("info", core)))
    truth = (1 << 20) * 96  # all that parse_row had
    for top, info in reports:
        first = top["rows"][0]
        assert first["name"] == "keep_token" and first["low"] < truth < first["high"]
        assert top["total"] == pytest.approx(info["memory"]["lines"]["slab_free"], abs=100)
        assert sum(row["flat"] for row in top["rows"] if row["name"] == "load_table") < MIB


def test_pinned_space_is_jemallocs_own_figure_even_in_a_dump_in_parts():
    env = profiled(rate=1) | {"MALLOC_CONF": "tcache:false"}
    with started(build_host("why/pinned.c"), env=env) as host:
        early, late = map(int, host.stdout.readline().split())
        for source in host.pid, dump_by_signal(host.pid):
            rows, peak = flats("--type", "pinned_space", source), flats("--peak", source)
            assert rows["keep_early"] == pytest.approx(early, abs=2) and early > MIB
            assert rows["keep_late"] == pytest.approx(late, abs=2) and late > MIB
            assert peak["keep_early"] == peak["keep_late"] == 60000 * 96


def test_free_space_is_never_given_to_a_row_that_does_not_pin_it():
    with having("fragments", env=profiled(rate="4G", seed=1)) as host:
        first = why(host.pid)["findings"][0]
    assert (first["kind"], first["name"]) == ("fragmented", "[unexplained, 96 B objects]")


def test_every_dump_has_the_peak_and_reports_mention_it():
    with having("spike") as host:
        dump = dump_by_signal(host.pid)
        of_process = flats("--peak", host.pid)
    assert flats("--peak", dump) == of_process == flats("--type", "peak_space", dump)
    assert of_process["export_all"] == pytest.approx(100_000 * 1024, rel=0.1)
    assert Profile(dump).types[:4] == ["alloc_objects", "alloc_space", "inuse_objects",
                                       "inuse_space"]
    answer = why(dump)
    assert (answer["peak"]["name"], answer["peak"]["bytes"]) == ("export_all",
                                                                 sum(of_process.values()))
    for command in "top", "leaks", "info", "why":
        assert "in export_all" in " ".join(heaptally(command, dump).stdout.split())


@pytest.mark.parametrize("ending, status", [("exit", 3), ("kill", -signal.SIGKILL), ("fork", 0)])
def test_a_job_is_answered_with_its_peak_however_it_ends(ending, status):
    answer = why_of_command(program(), "spike", ending, status=status)
    assert answer["at_peak"] and answer["peak"]["name"] == "export_all"
    assert answer["findings"][0]["bytes"] == pytest.approx(100_000 * 1024, rel=0.05)


def test_a_service_that_is_interrupted_is_answered_as_it_ran():
    with started(COMMAND, "why", "--json", "-o", "why.json", "--", program(), "leaks") as asker:
        assert asker.stdout.readline() == "ready\n"
        asker.send_signal(signal.SIGINT)
        assert asker.wait() == -signal.SIGINT
    answer = checked(json.loads(Path("why.json").read_text()))
    assert verdicts(answer)[0] in {("lost", "lose"), ("growing", "lose")} and answer["rss"]


def test_a_command_that_cannot_run_ends_as_in_a_shell():
    assert heaptally("why", "--", "no-such-command", status=127).stderr.count("\n") == 1
    assert "put -- before" in refusal("why", "ls", "here")
