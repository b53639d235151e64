"""heaptally top and tags: figures, names and presentation."""
import os
import pty
import shutil
import subprocess

import pytest

from pprof_builder import HEAP_TYPES, Builder, tangled_profile
from pprof_file import Profile
from pprof_oracle import our_tags, our_top, pprof, pprof_tags, pprof_top
from support import (COMMAND, MIB, build_host, environment, flats, heaptally, heaptally_json,
                     profiled, run)


def on_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    subprocess.run([COMMAND, *arguments], stdout=theirs, check=True,
                   env=environment(**{"TERM": "xterm", "NO_COLOR": ""} | variables))
    text = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    return text


@pytest.mark.parametrize("seed, kind", enumerate(name for name, _ in HEAP_TYPES))
def test_raw_agrees_with_pprof(seed, kind):
    path = tangled_profile(seed).write("tangled.pb.gz")
    expected = pprof_top(path, kind)
    assert len(expected[1]) > 10
    assert our_top(path, kind) == expected


def test_raw_agrees_with_pprof_on_negative_values():
    path = Builder().sample(["a", "main"], 500).sample(["b", "main"], -200).write("delta.pb.gz")
    assert our_top(path, "inuse_space") == pprof_top(path, "inuse_space")
    assert heaptally_json("top", path)["total"] == 300


@pytest.mark.parametrize("optimisation", ["-O2", "-O0"])
def test_cxx_leaks_are_blamed_on_their_own_functions(optimisation):
    heaptally("run", "--rate", 1, "-o", "dump.pb.gz", "--",
              build_host("leaks_containers.cc", optimisation))
    rows = flats("dump.pb.gz")
    assert list(rows)[:3] == ["shop::remember_orders", "shop::append_log", "shop::Index::add_all"]
    assert rows["shop::remember_orders"] == 131072 * 8
    assert rows["shop::Index::add_all"] == 2000 * (72 + 101)
    assert any(name.startswith("std::") for name in list(flats("--raw", "dump.pb.gz"))[:3])
    assert our_top("dump.pb.gz", "alloc_space") == pprof_top("dump.pb.gz", "alloc_space")


@pytest.mark.skipif(not shutil.which("rustc"), reason="the Rust test needs rustc")
@pytest.mark.parametrize("flags", [(), ("-Csymbol-mangling-version=v0",)])
def test_rust_leaks_are_blamed_on_their_own_functions(flags):
    heaptally("run", "--rate", 1, "-o", "dump.pb.gz", "--",
              build_host("leaks_collections.rs", *flags))
    rows = flats("dump.pb.gz")
    assert list(rows)[:2] == ["leaks_collections::remember_orders",
                              "leaks_collections::index_names"]
    assert rows["leaks_collections::remember_orders"] == 131072 * 8
    assert sum(list(rows.values())[2:]) < 4096


@pytest.mark.parametrize("stack, row", [
    (["zmalloc", "sdsnewlen", "createObject"], "createObject"),
    ([0x1100, "PyObject_Malloc", 0x1200, 0x1300, "_PyObject_GC_New", "PyList_New"], "PyList_New"),
    (["zmalloc", 0x1200, "main"], "app+0x3200"),
    ([0x1200, "std::sort", "main"], "app+0x3200"),
    ([0x200100, "strdup", "load"], "load"),
    ([0x200100, 0x200200, "main"], "main"),
    ([("std::allocator::allocate", "grow.isra.0"), "main"], "grow"),
    (["strdup", "[cut]"], "strdup"),
    (["[overflow]"], "[overflow]"),
    ([0x999999], "0x999999"),
])
def test_a_row_is_named_for_the_users_first_frame(stack, row):
    builder = Builder().mapping("/bin/app", 0x1000, 0x3000).mapping("/lib/libc.so.6", 0x200000)
    assert flats(builder.sample(stack, 7).write("one.pb.gz")) == {row: 7}


def test_a_flag_adds_wrappers():
    path = Builder().sample(["pool_get", "pool_new", "my_pool_user"], 7).write("pool.pb.gz")
    assert flats(path) == {"pool_get": 7}
    assert flats("--fold", "pool_get", "--fold", "pool_n.*", "--fold", "user", path) == {
        "my_pool_user": 7}


def test_rows_show_their_heaviest_callers():
    builder = Builder().sample(["grow", "a", "main"], 40)
    path = builder.sample(["grow", "b", "x"], 25).sample(["grow", "b", "y"], 35).write("p.pb.gz")
    assert heaptally_json("top", path)["rows"][0]["callers"] == ["b", "y"]
    assert heaptally("top", path).stdout.splitlines()[-2:] == [
        " flat   share    cum   share  function",
        "100 B  100.0%  100 B  100.0%  grow <- b (60%) <- y (35%)",
    ]


def test_traces_are_whole_stacks():
    builder = Builder().sample(["xmalloc", "grow", "main"], 40).sample(["grow", "main"], 2)
    path = builder.sample(["load", "grow", "main"], 50).write("p.pb.gz")
    traces = heaptally_json("top", "--traces", path)["traces"]
    assert [(trace["value"], trace["stack"]) for trace in traces] == [
        (50, ["load", "grow", "main"]), (42, ["grow", "main"])]
    assert "42 B  45.7%\n    grow\n    main\n" in heaptally("top", "--traces", path).stdout


def test_row_limits_and_order():
    builder = Builder()
    for i in range(1, 31):
        builder.sample([f"f{i}", "main"], i)
    path = builder.write("p.pb.gz")
    assert "(10 more rows" in heaptally("top", path).stdout
    assert heaptally("top", "-n", 0, path).stdout.count("<- main") == 30
    assert list(flats("-n", 2, path)) == ["f30", "f29"]
    assert len(flats(path)) == 30
    assert heaptally_json("top", "--cum", path)["rows"][0]["name"] == "main"


def test_names_stay_text_and_colour_is_for_terminals():
    name = "evil\x1b]0;title\x07\n\udcff"
    builder = Builder().sample([name], 5, **{name: name}).set(13, f"warning={name}")
    path = builder.set(13, f"program={name}").write("p.pb.gz")
    for command in (["top"], ["top", "--traces"], ["tags"], ["diff", path]):
        text = heaptally(*command, path).stdout
        assert "warning: evil\\x1b]0;title\\x07\\x0a\\xff\n" in text and "\x1b" not in text
        assert heaptally_json(*command, path)["warnings"] == ["evil\x1b]0;title\x07\n\\xff"]
    assert "\x1b[1m" in on_terminal("top", path) and "\x1b]" not in on_terminal("top", path)
    assert "\x1b" not in on_terminal("top", path, NO_COLOR=1)


def test_labels_agree_with_the_program_and_with_pprof():
    run(build_host("tenants.c"), 5, env=profiled(rate=1, labels="service=api"))
    tags = our_tags("after.pb.gz")
    assert tags["tenant"] == {"bolt": 20 * MIB, "acme": 5 * MIB}
    assert tags == {key: pprof_tags("after.pb.gz")[key] for key in ("service", "tenant")}
    assert our_tags("after.pb.gz", "--by", "bytes")["bytes"]["32768"] == 55 * MIB
    groups = flats("--by", "tenant", "--focus", "main", "after.pb.gz")
    assert groups == {"(none)": 30 * MIB, "bolt": 20 * MIB, "acme": 5 * MIB}
    assert (our_top("after.pb.gz", "inuse_space", "--tagfocus=tenant=bolt")
            == pprof_top("after.pb.gz", "inuse_space", "-tagfocus=tenant=bolt"))


def test_age_filters():
    builder = Builder().set(13, f"#uptime={100 * 10 ** 9}")
    for name, born in ("old", 1), ("middle", 50), ("young", 99):
        builder.sample([name], [0, 0, 1, born], born=born * 10 ** 9)
    path = builder.write("p.pb.gz")
    assert flats("--older-than", "1m", path) == {"old": 1}
    assert flats("--younger-than", "50s", path) == {"middle": 50, "young": 99}
    assert flats("--older-than", "2s", "--younger-than", "1m", path) == {"middle": 50}
    assert "freed" in heaptally("top", "-t", "alloc_space", "--older-than=1", path, status=2).stderr
    path = Builder().sample(["f"], 1).write("foreign.pb.gz")
    assert "has no ages" in heaptally("top", "--older-than", "1s", path, status=2).stderr


def test_age_filters_on_a_real_dump():
    run(build_host("tenants.c"), 20, env=profiled(seed=1))
    after = Profile("after.pb.gz")
    last = max(s.labels.get("born", 0) for s in after.samples if s.labels.get("tenant") == "acme")
    age_ns = int(after.facts["uptime"]) - last
    old = flats("--older-than", f"{age_ns / 1e9:.9f}s", "after.pb.gz")
    assert old["hold"] == after.total(tenant="acme") and "refill_cache" not in old


def test_a_sampled_peak_is_labelled_and_has_no_interval():
    heaptally("run", "--peak", "-o", "peak.pb.gz", "--", build_host("tenants.c"), 5)
    report = heaptally_json("top", "peak.pb.gz")
    assert report["peak"]["sampled"]
    assert report["low"] is None and report["rows"][0]["high"] is None
    text = heaptally("top", "peak.pb.gz").stdout
    assert "at its peak" in text and "runs high" in text and "95%" not in text
    refusal = heaptally("diff", "--fail-over", "1M", "before.pb.gz", "peak.pb.gz", status=2).stderr
    assert "peak.pb.gz: --fail-over needs an interval" in refusal


def test_intervals_survive_pprof_rewriting_a_file():
    run(build_host("tenants.c"), 50, env=profiled(seed=1))
    pprof("-proto", "-output=twice.pb.gz", "before.pb.gz", "after.pb.gz")
    for kind in ("inuse_space", "alloc_space", "alloc_objects"):
        parts = [heaptally_json("top", "-t", kind, f"{n}.pb.gz") for n in ("before", "after")]
        merged = heaptally_json("top", "-t", kind, "twice.pb.gz")
        widths = [report["high"] - report["low"] for report in parts]
        assert merged["high"] - merged["low"] == pytest.approx(sum(w * w for w in widths) ** 0.5,
                                                               rel=0.05)
    assert not heaptally_json("diff", "before.pb.gz", "twice.pb.gz")["paired"]
