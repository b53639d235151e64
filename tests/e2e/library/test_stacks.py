"""Stacks, against those of libgcc's unwinder."""
import platform

import pytest

from pprof_file import Profile
from support import EMULATED, build_host, dumps_in, profiled, run

IS_ARM = EMULATED or platform.machine() == "aarch64"


def check_against_libgcc(output, profile):
    ours = {sample.labels.get("bytes"): sample for sample in profile.samples}
    lines = [[int(word) for word in line.split()] for line in output.splitlines()]
    assert len(lines) > 50
    for size, _, *callers in lines:
        # Both stacks begin in allocate_here, at different calls.
        assert ours[size].stack[0] == "allocate_here"
        assert ours[size].addresses[1:] == callers, ours[size].stack


@pytest.mark.parametrize("cc, cxx, flags", [
    ("gcc", "g++", []),
    ("gcc", "g++", ["-fno-omit-frame-pointer", "-no-pie"]),
    ("gcc", "g++", ["-mbranch-protection=standard"]) if IS_ARM else
    ("clang", "clang++", ["-std=c++17", "-fuse-ld=lld"]),
])
def test_stacks_equal_libgccs(cc, cxx, flags):
    library = build_host("stack_shapes_library.c", "-shared", "-fPIC", compiler=cc)
    program = build_host("stack_shapes.cc", library, *flags, compiler=cxx)
    output = run(program, env=profiled(rate=1, at_exit=1)).stdout
    check_against_libgcc(output, Profile(*dumps_in()))


def test_only_a_stack_past_the_depth_is_marked_as_cut():
    def stack_with(depth):
        run(build_host("holds_memory.c"), 10, input="",
            env=profiled(rate=1, at_exit=1, depth=depth, out="dump.pb.gz"))
        return next(s.stack for s in Profile("dump.pb.gz").samples if s.stack[0] == "hold")
    whole = stack_with(128)
    assert whole[:11] == ["hold"] * 10 + ["main"] and whole[-1] == "_start"
    assert stack_with(len(whole)) == whole
    assert stack_with(len(whole) - 1) == whole[:-1] + ["[cut]"]
    assert stack_with(1) == ["hold", "[cut]"]
