"""Filters mean what they mean to pprof."""
import pytest

from pprof_builder import Builder, tangled_profile
from pprof_oracle import our_tags, our_top, pprof_tags, pprof_top
from support import heaptally, heaptally_json


@pytest.mark.parametrize("flags", [
    "focus=grow", r"focus=(?i)^parse\d", "focus=libz", r"focus=src/4\.c", "focus=^ns::f$",
    "ignore=load", "focus=main ignore=grow|xmalloc",
    "hide=grow", "hide=libz", "focus=load hide=load",
    "show=main|load", "show=/bin/app", "show=a hide=main",
    "tagfocus=acme", "tagfocus=tenant:b", "tagfocus=acme,get", "tagfocus=tenant=acme,bolt",
    "tagfocus=tenant=^42$", "tagignore=route=put", "tagfocus=acme tagignore=get",
    "tagfocus=4kb", "tagfocus=bytes=2kb:", "tagfocus=bytes=:1KB", "tagfocus=bytes=1kb:4",
    "tagfocus=bytes=1024b:1megabytes", "tagfocus=depth=2:3", "tagignore=3",
    "tagignore=bytes=4096", "tagignore=tenant=42", "tagignore=^acme", "tagignore=1024:4kb",
    "tagfocus=acme taghide=tenant",
])
def test_a_filter_agrees_with_pprof(flags):
    path = tangled_profile(1).write("tangled.pb.gz")
    flags = [f"--{flag}" for flag in flags.split()]
    expected = pprof_top(path, "inuse_space", *flags)
    assert expected[1]
    assert our_top(path, "inuse_space", *flags) == expected


@pytest.mark.parametrize("flags, keys", [
    (["--tagshow=ten|rou"], {"tenant", "route"}),
    (["--taghide=t$|^d|^b"], {"route"}),
    (["--tagshow=te", "--taghide=route|bytes", "--tagfocus=get"], {"tenant"}),
])
def test_label_keys_are_filtered_as_in_pprof(flags, keys):
    path = tangled_profile(2).write("tangled.pb.gz")
    flags = [*flags, "--focus=."]
    tags = our_tags(path, *flags)
    assert set(tags) == keys
    assert tags == pprof_tags(path, *flags)


@pytest.mark.parametrize("drop, keep", [("grow|xmalloc", ""), ("(?i)parse.*|ns::f", "parse_row"),
                                        ("unclosed(", "")])
def test_a_files_own_drop_frames_apply(drop, keep):
    path = tangled_profile(3).set(7, drop).set(8, keep).write("tangled.pb.gz")
    assert our_top(path, "inuse_space") == pprof_top(path, "inuse_space")


def test_totals_under_a_filter():
    path = Builder().sample(["a"], 10).sample(["b"], 30).write("p.pb.gz")
    report = heaptally_json("top", "--focus", "^a", path)
    assert (report["total"], report["unfiltered_total"]) == (10, 40)
    assert "10 B selected, of 40 B" in heaptally("top", "--focus", "^a", path).stdout
    assert heaptally_json("diff", "--ignore", "^a", path, path)["total"]["after"] == 30


def test_a_size_is_spelled_as_in_other_options():
    path = Builder().sample(["a"], 1, bytes=1023).sample(["b"], 2, bytes=1024).sample(
        ["c"], 4, bytes=1 << 20).write("p.pb.gz")
    for sizes, total in ("1kb:", 6), ("1K:", 6), ("1KiB", 2), (":1k", 3), ("2K:1MiB", 4):
        assert heaptally_json("top", "--tagfocus", f"bytes={sizes}", path)["total"] == total


def test_tags_does_not_take_a_mistyped_key_for_a_lack_of_labels():
    path = Builder().sample(["a"], 1, tenant="acme").write("p.pb.gz")
    assert "No sample has that label" in heaptally("tags", "--by", "tenat", path).stdout


def test_mistakes_in_filters_are_reported():
    path = Builder().sample(["a" * 60 + "!"], 10).write("p.pb.gz")
    assert "--focus matches nothing" in heaptally("top", "--focus", "zzz", path).stderr
    assert "--hide '(': not a regular" in heaptally("top", "--hide", "(", path, status=2).stderr
    assert "given twice" in heaptally("top", "--show=a", "--show=b", path, status=2).stderr
    assert "too long" in heaptally("top", "--focus", "^(a|aa)+$", path, status=2).stderr
