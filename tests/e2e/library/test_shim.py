"""The malloc family, the C++ operators and jemalloc's API, at rate 1 where counts are exact."""
import pytest

from pprof_file import Profile
from support import JEMALLOC, LIBRARY, MIB, build_host, dumps_in, profiled, run


def exports(library):
    lines = run("nm", "-D", "--defined-only", library).stdout.splitlines()
    return {line.split()[-1] for line in lines}


def test_every_entry_point_is_counted_exactly():
    program = build_host("every_entry_point.cc")
    functions = run(program, env=profiled(rate=1, at_exit=1)).stdout.split()
    profile = Profile(*dumps_in())
    assert len(functions) == 25
    for function in functions:
        totals = {kind: profile.total(kind, leaf=function) for kind in profile.types[:4]}
        assert totals == {"alloc_objects": 300, "alloc_space": 300 * 1024,
                          "inuse_objects": 100, "inuse_space": 100 * 1024}, function
    # What the four resizing calls began with was allocated, and is all gone.
    assert profile.total("alloc_objects", leaf="_ZL4seedv") == 4 * 300
    assert profile.total("inuse_objects", leaf="_ZL4seedv") == 0
    assert not profile.warnings


@pytest.mark.parametrize("rate", [0, 1, "512K"])
def test_jemalloc_serves_the_memory(rate):
    output = run(build_host("ask_jemalloc.c"), env=profiled(rate=rate)).stdout
    by_mallctl, by_mallinfo, _ = map(int, output.split())
    assert by_mallctl == 64 * MIB and by_mallinfo == pytest.approx(64 * MIB, abs=MIB)


def test_jemalloc_is_configured_in_the_usual_ways():
    from_variable = run(build_host("ask_jemalloc.c"), env=profiled() | {"MALLOC_CONF": "narenas:5"})
    from_program = run(build_host("ask_jemalloc.c", "-DOWN_CONF", "-rdynamic"), env=profiled())
    assert (from_variable.stdout.split()[2], from_program.stdout.split()[2]) == ("5", "3")


def test_exports_all_that_jemalloc_does():
    jemalloc = run("gcc", f"-print-file-name={JEMALLOC}").stdout.strip()
    assert exports(jemalloc) | {"pvalloc", "reallocarray"} <= exports(LIBRARY)


def test_adds_no_library_to_the_hosts_global_scope():
    needed = [line.split()[1] for line in run("objdump", "-p", LIBRARY).stdout.splitlines()
              if "NEEDED" in line]
    assert {name.split(".")[0] for name in needed if not name.startswith("ld-")} == {"libc", "libm"}
    assert not {"deflate", "backtrace", "_Unwind_Backtrace", "je_malloc"} & exports(LIBRARY)
