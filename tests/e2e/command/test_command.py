"""What all subcommands share: help, mistakes, bad input and safe output."""
import gzip
import re
import resource
import shlex
import subprocess
import zlib
from pathlib import Path

import pytest

from pprof_builder import Builder, field, message, tangled_profile
from support import COMMAND, MIB, heaptally, heaptally_json, refusal, run

GOOD = tangled_profile(1).encode()


def test_every_command_has_help_whose_examples_use_real_options():
    assert re.fullmatch(r"heaptally \d+\.\d+\.\d+\n", heaptally("--version").stdout)
    commands = re.findall(r"^  ([a-z]+)  ", heaptally("--help").stdout, re.MULTILINE)
    assert {"run", "top", "diff", "tags"} <= set(commands)
    for command in commands:
        text = heaptally(command, "--help").stdout
        assert text == heaptally("help", command).stdout
        options, examples = text.split("\nExamples:\n")
        lines = re.findall(rf"^  .*heaptally {command}\b(.*?)(?: -- .*| \| .*)?$", examples, re.M)
        assert lines
        for word in shlex.split(" ".join(lines)):
            if re.match("--?[a-z]", word):
                assert re.search(rf" {word.split('=')[0]}\b", options), (command, word)


@pytest.mark.parametrize("arguments, cause", [
    (["topp"], "'topp' is not a command"),
    (["top"], "needs FILE"),
    (["top", "p.pb", "q.pb"], "'q.pb' is one argument too many"),
    (["top", "--nope", "p.pb"], "no option --nope"),
    (["top", "-z", "p.pb"], "no option -z"),
    (["top", "p.pb", "-n"], "--rows needs a value"),
    (["top", "--json=1", "p.pb"], "--json takes no value"),
    (["top", "-n", "few", "p.pb"], "expected a whole number"),
    (["top", "--type", "cpu", "p.pb"], "p.pb: has no sample type 'cpu', only alloc_objects"),
    (["top", "missing.pb"], "missing.pb: No such file"),
    (["top", "empty"], "empty: the directory holds no dumps"),
    (["diff", "p.pb"], "needs two profiles"),
    (["top", "p.pb", "-o", "nowhere/out"], "nowhere/out: cannot write"),
    (["top", "p.pb", "-o", "/dev/full"], "No space left"),
])
def test_a_mistake_gets_one_line(arguments, cause):
    Path("p.pb").write_bytes(GOOD)
    Path("empty").mkdir()
    assert cause in refusal(*arguments)


BAD_FILES = {
    "empty": (b"", "empty"),
    "empty gzip": (gzip.compress(b""), "empty"),
    "cut gzip": (gzip.compress(GOOD)[:-20], "cut off"),
    "cut plain": (GOOD[:len(GOOD) // 2], "cut off"),
    "trailing bytes": (gzip.compress(GOOD) + b"more", "other data follows"),
    "bad checksum": (gzip.compress(GOOD)[:-8] + bytes(8), "damaged"),
    "text": (b"hello, world\n" * 20, "not a profile"),
    "json": (b'{"rows": []}\n', "not a profile"),
    "png": (b"\x89PNG\r\n\x1a\n" + bytes(100), "not a profile"),
    "zeros": (bytes(1000), "not a profile"),
    "two profiles": (2 * Builder().set(9, 5).encode(), "several profiles"),
    "no such string": (GOOD + field(14, 10 ** 6), "string"),
    "no such location": (GOOD + field(2, message(77777, bytes(4))), "location"),
    "too few values": (Builder().sample(["f"], [1]).encode(), "one value for each type"),
    "id twice": (GOOD + field(3, message(1)), "used twice"),
    "overflow": (Builder().sample(["f"], 1 << 61).sample(["g"], -1 << 63).encode(), "2^62"),
    "deep": (Builder().sample(["f"] * 65537, 1).encode(), "65536 frames in one stack"),
    "deep by inlining": (Builder().sample([("f",) * 300] * 300, 1).encode(), "in one stack"),
    "slow pattern": (Builder().set(7, "(a|aa)+").sample(["a" * 60 + "!"], 1).encode(), "too long"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_is_named_and_nothing_is_lost(kind):
    data, cause = BAD_FILES[kind]
    Path("bad.pb").write_bytes(data)
    Path("out").write_text("precious")
    line = refusal("top", "bad.pb", "-o", "out")
    assert "bad.pb: " in line and cause in line
    assert Path("out").read_text() == "precious"


def with_little_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (128 * MIB, 128 * MIB))


@pytest.mark.parametrize("piece, count, cause", [
    (bytes(MIB), 8192, "too large"),
    (field(2, b"") * (MIB // 2), 20, "8000000 samples"),
], ids=["zeros", "samples"])
def test_a_bomb_is_refused_in_little_memory(piece, count, cause):
    member = zlib.compress(piece, 9, wbits=31)
    Path("bomb.gz").write_bytes(gzip.compress(GOOD) + member * count)
    line = refusal("top", "bomb.gz", preexec_fn=with_little_memory)
    assert "bomb.gz: " in line and cause in line


def test_every_packing_reads_alike():
    Path("plain").write_bytes(GOOD)
    Path("members").write_bytes(gzip.compress(GOOD[:100]) + gzip.compress(GOOD[100:]))
    Path("large").write_bytes(gzip.compress(GOOD + field(99, bytes(40 * MIB)) + field(15, 0), 1))
    expected = heaptally_json("top", "plain")
    assert heaptally_json("top", "members") == heaptally_json("top", "large") == expected
    with subprocess.Popen(["cat", "members"], stdout=subprocess.PIPE) as cat:
        assert heaptally_json("top", "-", stdin=cat.stdout) == expected


def test_text_never_takes_the_place_of_a_dump():
    dump = gzip.compress(GOOD)
    for name in "1.pb.gz", "2.pb.gz":
        Path(name).write_bytes(dump)
    for command in ["top"], ["report"], ["convert", "--to", "folded"]:
        assert "1.pb.gz: will not replace a dump" in refusal(*command, "-o", "1.pb.gz", "2.pb.gz")
    assert Path("1.pb.gz").read_bytes() == dump
    heaptally("merge", "1.pb.gz", "2.pb.gz", "-o", "1.pb.gz")
    assert Path("1.pb.gz").read_bytes() != dump


def test_output_replaces_a_file_whole_or_not_at_all():
    Path("p.pb").write_bytes(GOOD)
    Path("real").write_text("precious")
    Path("real").chmod(0o640)
    Path("link").symlink_to("real")
    heaptally("top", "p.pb", "--type", "nothing", "-o", "link", status=2)
    run("sh", "-c", 'ulimit -f 1; "$0" top --json p.pb -o link; test $? != 0', COMMAND)
    assert Path("real").read_text() == "precious"
    heaptally("top", "p.pb", "-o", "link")
    assert Path("real").read_text() == heaptally("top", "p.pb", "-o", "-").stdout
    assert Path("link").is_symlink() and Path("real").stat().st_mode & 0o777 == 0o640
    assert sorted(path.name for path in Path().iterdir()) == ["link", "p.pb", "real"]
