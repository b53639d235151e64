"""What programs expect of glibc's malloc and of the C++ library, beyond allocating."""
import re
from xml.etree import ElementTree

import pytest
from hazards import SURE, about, assert_all_freed, both_rates, build_plugin, compare
from support import COMMAND, MIB, build_host, dumps_in, environment, run

NEEDED = "-Wl,--no-as-needed"


@both_rates
@pytest.mark.parametrize("kind", ["PLAIN", "EARLY", "WRAPPED"])
def test_memory_crosses_to_and_from_a_deep_bound_plugin(rate, kind):
    if kind == "EARLY":
        host = build_host("loader/hold_one_block.c", NEEDED,
                          build_plugin("glibc/deep_bind.c", "-DEARLY"))
    else:
        host = build_host("glibc/deep_bind.c", f"-D{kind}")
    result = compare(host, launcher=["env", f"PLUGIN={build_plugin()}"], rate=rate)
    assert "crossed over" in result.stdout
    assert result.at_exit.total("alloc_space", under="plugin_allocator") == 2 * SURE
    assert result.at_exit.total(under="plugin_allocator") == SURE


def test_the_heap_is_described_in_glibcs_forms():
    result = compare(build_host("glibc/tune_and_ask.c"), "ask")
    forms = []
    for folder in result.plain.folder, result.folder:
        xml = ElementTree.parse(folder / "info.xml").getroot()
        stats = (folder / "stats.txt").read_text()
        in_use = int(re.findall(r"in use bytes *= *(\d+)", stats)[-1])
        assert in_use == pytest.approx(64 * MIB, abs=3 * MIB)
        assert int(xml.find("system[@type='current']").get("size")) >= 62 * MIB
        parts = [(part.tag, part.get("type")) for part in xml if part.tag != "heap"]
        forms.append(([part for part in parts if part != ("total", "fast")],  # gone in glibc 2.43
                      re.sub(r" *\d+", "", stats).splitlines()[-5:]))
    assert forms[0] == forms[1]


def test_malloc_trim_gives_free_pages_back():
    compare(build_host("glibc/tune_and_ask.c"), "trim", malloc_conf="dirty_decay_ms:-1")


def test_mallopt_can_keep_free_pages():
    compare(build_host("glibc/tune_and_ask.c"), "keep", malloc_conf="dirty_decay_ms:0")


@both_rates
def test_glibcs_inner_names_and_the_sized_frees(rate):
    profile = compare(build_host("glibc/tune_and_ask.c"), "names", rate=rate).at_exit
    assert profile.total("alloc_space") >= 4 * SURE > SURE > profile.total()
    assert_all_freed(profile, "hold")


@both_rates
@pytest.mark.parametrize("replaced, place", [
    ("PLAIN", "program"), ("ARRAY", "program"), ("ALIGNED", "program"), ("MALLOC", "program"),
    ("PLAIN", "library"), ("NOTHING", "library")])
def test_operators_forward_to_those_that_the_program_replaces(rate, replaced, place):
    replacements = build_host("glibc/replaced_operators.cc", f"-D{replaced}",
                              *(["-c"] if place == "program" else ["-shared", "-fPIC"]))
    host = build_host("glibc/every_operator.cc", "-std=gnu++20", NEEDED, replacements)
    profile = compare(host, rate=rate).at_exit
    stdout_buffer = profile.total("alloc_objects", under="_IO_file_doallocate")
    assert profile.total("alloc_objects", under="call_each") - stdout_buffer == 12
    assert profile.total(under="call_each") < SURE
    header_bytes = 64 if replaced == "PLAIN" else 0
    assert profile.total(under="keep_small_objects") == about(4096 * (8192 + header_bytes), rate)


@both_rates
def test_delete_may_be_told_the_wrong_size(rate):
    result = compare(build_host("glibc/wrong_delete_size.cc"), rate=rate)
    assert result.stdout == "done\n"
    assert result.at_exit.total() < SURE


def test_deleting_no_bytes_with_an_alignment_leaves_the_heap_whole():
    host = build_host("glibc/delete_nothing_aligned.cc", "-std=gnu++20")
    assert compare(host).stdout == "no address came twice\n"


@pytest.mark.parametrize("call", ["atexit(allocate)", "at_quick_exit(allocate)",
                                  "pthread_atfork(allocate, allocate, allocate)"])
def test_the_first_malloc_comes_from_inside_a_registration(call):
    early = build_plugin("glibc/early_registration.c", f"-DREGISTER={call}")
    result = compare(build_host("loader/hold_one_block.c", NEEDED, early), ledger=".")
    assert result.at_exit.total(leaf="hold") == SURE


@pytest.mark.parametrize("flags, name", [
    ("-fsanitize=address -s", "AddressSanitizer"), ("-fsanitize=thread -s", "ThreadSanitizer"),
    ("-fsanitize=leak -s", "LeakSanitizer"),
    ("-fsanitize=address -static-libasan", "AddressSanitizer"), ("-fsanitize=undefined", None)])
def test_a_sanitizer_with_its_own_malloc_runs_unprofiled(flags, name):
    host = build_host("loader/hold_one_block.c", *flags.split())
    # The block is leaked on purpose. Older sanitizers need addresses that are not too random.
    done = run("setarch", "-R", COMMAND, "run", host,
               env=environment(LSAN_OPTIONS="detect_leaks=0"))
    assert done.stdout == "done\n"
    blamed = re.findall(r"not be profiled: it is built with (\w+)", done.stderr)
    assert blamed == ([name] if name else [])
    assert bool(dumps_in()) == (name is None)
