"""When dumps are written, where they go, and the settings that say so."""
import os
import re
import signal
import socket
import time
from pathlib import Path

import pytest

from pprof_file import Profile
from support import build_host, dump_by_signal, dumps_in, profiled, run, started, wait_for


@pytest.fixture
def program():
    return build_host("holds_memory.c")


def number_of(path):
    return int(path.name.split(".")[-3])


def test_an_idle_process_dumps_on_the_signal(program):
    with started(program, env=profiled(rate=1)) as host:
        host.stdout.readline()
        first = dump_by_signal(host.pid)
        print(file=host.stdin, flush=True)
        host.stdout.readline()
        second = dump_by_signal(host.pid)
        host.stdin.close()
        assert host.wait() == 0
    assert sorted(os.listdir()) == [f"heaptally.holds_memory.{host.pid}.{n}.pb.gz" for n in (1, 2)]
    first, second = Profile(first), Profile(second)
    assert (first.total(leaf="hold"), second.total(leaf="hold")) == (1000, 2000)
    assert first.types == ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space",
                           "mapped_space", "mapped_resident", "freed_objects", "temporary_objects",
                           "peak_objects", "peak_space", "pinned_space"]
    assert (first.default_type, first.period, first.duration_ns) == ("inuse_space", 1, 0)
    assert first.mappings[0].file == str(program)
    assert first.mappings[0].build_id in run("readelf", "-n", program).stdout
    assert (first.facts["reason"], first.facts["pid"]) == ("signal", str(host.pid))
    assert first.facts["run"] == second.facts["run"]


def test_a_live_sample_keeps_its_labels_from_dump_to_dump():
    def live(path):
        return sorted((s.labels["born"], s.labels["bytes"], s.values["inuse_space"])
                      for s in Profile(path).samples if "born" in s.labels)
    with started(build_host("holds_memory.c"), env=profiled(rate=1000, seed=1)) as host:
        host.stdin.write("\n" * 99)
        host.stdin.flush()
        assert [host.stdout.readline() for _ in range(100)]
        first, second = live(dump_by_signal(host.pid)), live(dump_by_signal(host.pid))
    assert first == second
    assert len({born for born, _, _ in first}) == len(first) > 40


def test_the_timer_keeps_its_newest_dumps_and_deletes_no_other(program):
    Path("heaptally.old.1.1.pb.gz").touch()
    with started(program, env=profiled(interval="20ms", keep=3, signal="usr1")) as host:
        host.stdout.readline()
        host.send_signal(signal.SIGUSR1)
        wait_for(lambda: any(number_of(path) > 12 for path in Path().glob("*.pb.gz")))
        host.stdin.close()
        assert host.wait() == 0
    ours = [path for path in dumps_in() if "holds_memory" in path.name]
    assert sorted(Profile(path).facts["reason"] for path in ours) == ["signal"] + 3 * ["timer"]
    assert Path("heaptally.old.1.1.pb.gz").exists()


def test_nothing_is_written_unless_asked(program):
    done = run(program, input="", env=profiled())
    assert (os.listdir(), done.stderr) == ([], "")


@pytest.mark.parametrize("settings, threads", [
    ({}, 1), ({"at_exit": 1, "growth": "1G"}, 1), ({"thread": " Always\r"}, 2),
    ({"signal": "none", "interval": "1h"}, 2)])
def test_there_is_a_thread_only_when_needed_and_no_descriptor(program, settings, threads):
    with started(program, env=profiled(rate=1, **settings)) as host:
        host.stdout.readline()
        assert len(os.listdir(f"/proc/{host.pid}/task")) == threads
        assert sorted(os.listdir(f"/proc/{host.pid}/fd")) == ["0", "1", "2"]


def test_out_is_a_pattern(program):
    earliest = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(time.time() - 1))
    run(program, input="", env=profiled(at_exit="yes", out="%e,%h,%n,100%%,%t"))
    name, host, number, percent, moment = os.listdir()[0].split(",")
    assert (name, host, number, percent) == ("holds_memory", socket.gethostname(), "1", "100%")
    assert earliest <= moment <= time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())


@pytest.mark.parametrize("out", ["my dumps", "my dumps/", " ./my dumps\r"])
def test_out_is_a_directory(program, out):
    os.mkdir("my dumps")
    run(program, input="", env=profiled(at_exit=1, out=out))
    assert re.fullmatch(r"heaptally\.holds_memory\.\d+\.1\.pb\.gz", *os.listdir("my dumps"))


def test_a_numbered_name_never_replaces_a_file(program):
    for _ in range(3):
        run(program, input="", env=profiled(at_exit=1, out="heap.%n.pb.gz"))
    assert sorted(os.listdir()) == ["heap.1.pb.gz", "heap.2.pb.gz", "heap.3.pb.gz"]
    assert len({Profile(path).facts["run"] for path in dumps_in()}) == 3


@pytest.mark.parametrize("text, rate", [("64k", 65536), ("1.5 MB\r", 1572864), ("", 524288)])
def test_settings_read_as_typed(program, text, rate):
    done = run(program, input="", env=profiled(at_exit="True", rate=text))
    assert (Profile(*dumps_in()).period, done.stderr) == (rate, "")


@pytest.mark.parametrize("name, value", [
    ("rate", "fast"), ("rate", "-1"), ("signal", "KILL"), ("interval", "soon"), ("depth", "0"),
    ("memory", "1k"), ("keep", "1.5"), ("seed", "x"), ("out", "a%z"), ("out", "-"),
    ("labels", "service"),
    ("rat", "1"), ("rate", "1\n\x1b[31m"),
])
def test_a_bad_setting_gets_one_line_and_the_default(program, name, value):
    done = run(program, input="", env=profiled(at_exit=1, **{name: value}))
    assert re.fullmatch(f"heaptally: HEAPTALLY_{name.upper()}[ -~]*ignored[ -~]*\n", done.stderr)
    assert Profile(*dumps_in()).period == 524288
