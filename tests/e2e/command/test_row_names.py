"""Rows that a user can act on: --own, and names that can be copied from a report into a flag."""
import pytest

from pprof_builder import Builder
from support import flats, heaptally, heaptally_json

# Each means something else as a regular expression, or is none.
FRAMES = ["Pool::operator new[]", "Set::operator||", "Set::operator+", "main.(*Cache).Put",
          "(anonymous namespace)::load", "app::run::{{closure}}::h0123456789abcdef",
          0x45C785, 0x45C7, 0x900100]


@pytest.fixture
def awkward():
    builder = Builder().mapping("/bin/postgres", 0x400000).mapping("/lib/libz++.so.1", 0x900000)
    for bit, frame in enumerate(FRAMES):
        builder.sample([frame, "caller"], 1 << bit)
    return builder.sample(["cut_short", "[cut]"], 1 << len(FRAMES)).write("awkward.pb.gz")


@pytest.mark.parametrize("form", [[], ["--lines"], ["--raw"]])
def test_every_printed_name_works_in_the_filters_and_in_fold(awkward, form):
    rows = flats(awkward, *form)
    assert len(rows) == len(FRAMES) + 1
    for name, amount in rows.items():
        others = {other: rows[other] for other in rows if other != name}
        assert flats(awkward, *form, "--focus", name) == {name: amount}
        assert flats(awkward, *form, "--show", name) == {name: amount}
        assert flats(awkward, *form, "--ignore", name) == others
        for flag in ("--hide", "--fold") if "cut" not in name else ():
            left = flats(awkward, *form, flag, name)
            assert name not in left and left.items() > others.items()


def test_printed_names_may_be_joined_or_escaped(awkward):
    assert set(flats(awkward, "--focus", "postgres+0x5c785|Cache")) == {
        "postgres+0x5c785", "main.(*Cache).Put"}
    assert set(flats(awkward, "--focus", r"^postgres\+0x5c")) == {"postgres+0x5c785"}
    assert set(flats(awkward, "--focus", "[cut]")) == {"cut_short"}
    assert not flats(awkward, "--focus", "[overflow]")


def test_printed_label_values_work_in_the_filters():
    builder = Builder().sample(["a"], 1, route="/x?(1+1)").sample(["b"], 2, route="/11")
    path = builder.sample(["c"], 4).write("p.pb.gz")
    for value, amount in flats(path, "--by", "route").items():
        assert heaptally_json("top", path, "--tagfocus", f"route={value}")["total"] == amount


def test_own_names_rows_for_the_first_frame_of_the_executable():
    builder = Builder().mapping("/bin/app", 0x400000).mapping("/lib/libssl.so.3", 0x900000)
    builder.sample([0x900100, 0x900200, "accept", "main"], 1).sample([0x900300, "accept"], 2)
    builder.sample([0x900100, "xmalloc", "callback", 0x900400, "main"], 4)
    path = builder.sample([0x900100, 0x900500], 8).write("p.pb.gz")
    assert flats(path) == {"libssl.so.3+0x100": 13, "libssl.so.3+0x300": 2}
    assert flats(path, "--own") == {"accept": 3, "callback": 4, "libssl.so.3+0x100": 8}
    for command in ["diff", path], ["leaks"]:
        rows = heaptally_json(*command, path, "--own")["rows"]
        assert {row["name"] for row in rows} == set(flats(path, "--own"))
    assert "main;accept 1" in heaptally("convert", "--to=folded", "--own", path).stdout


def test_the_allocators_of_postgres_and_the_jvm_are_wrappers():
    builder = Builder().mapping("/bin/postgres", 0x400000)
    builder.sample([0x480000, "palloc0", "makeNode"], 1)
    builder.sample(["_ZN2os6mallocEm8MEMFLAGS", "AllocateHeap", "Symbol::make"], 2)
    assert flats(builder.write("p.pb.gz")) == {"makeNode": 1, "Symbol::make": 2}


def test_a_name_that_is_no_regular_expression_may_be_joined_to_one(awkward):
    assert set(flats(awkward, "--focus", "main.(*Cache).Put|^cut_")) == {
        "main.(*Cache).Put", "cut_short"}
    assert set(flats(awkward, "--focus", "[cut]|^Pool")) == {"cut_short", "Pool::operator new[]"}


@pytest.mark.parametrize("command", [["top"], ["leaks"], ["diff", "awkward.pb.gz"], ["report"],
                                     ["convert", "--to=folded"]])
def test_each_pattern_that_matches_nothing_gets_a_note(awkward, command):
    notes = heaptally(*command, awkward, "--fold=calle", "--fold=caller", "--hide=x1",
                      "--ignore=x2").stderr
    assert notes.count("matches nothing") == 3
    assert all(flag in notes for flag in ("--fold 'calle'", "--hide", "--ignore"))


def test_diff_and_leaks_take_lines_and_traces():
    for hour in range(1, 5):
        builder = Builder().set(9, hour * 3600 * 10 ** 9)
        builder.sample(["make", "forget", "main"], [1000 * hour, hour << 20] * 2)
        builder.sample(["make", "cache"], [9000 * hour, 9 * hour << 20, 1000, 1 << 20])
        builder.write(f"{hour}.pb.gz")
    assert [(trace["stack"], trace["delta"]) for trace in
            heaptally_json("diff", "--traces", ".")["traces"]] == [
        (["make", "forget", "main"], 3 << 20), (["make", "cache"], 0)]
    assert [(trace["stack"], trace["verdict"]) for trace in
            heaptally_json("leaks", "--traces", ".")["traces"]] == [
        (["make", "forget", "main"], "leak"), (["make", "cache"], "steady")]
    for command in "diff", "leaks":
        assert "make forget main" in " ".join(heaptally(command, "--traces", ".").stdout.split())
        assert heaptally_json(command, "--lines", ".")["rows"][0]["name"] == "make src/4.c:10"


def test_leaks_gives_each_reason_once():
    path = Builder().sample(["a"], 1).sample(["b"], 2).sample(["c"], 3).write("p.pb.gz")
    text = heaptally("leaks", path).stdout
    assert text.count("no birth times") == 1 and text.count("[1]") == 4
