"""`run --malloc own`. The hazards run under its library too: see `compare`."""
from allocators import assert_one_round, each_allocator
from hazards import DEFAULT_RATE, SURE, about, both_rates
from pprof_file import Profile
from support import (COMMAND, MIB, OWN_LIBRARY, PYTHON, build_host, dump_by_signal, environment,
                     flats, heaptally, refusal, started)

OWN = ["run", "--malloc", "own", "-o", "dump.pb.gz"]


@both_rates
@each_allocator
def test_every_function_of_the_allocator_is_counted_once(allocator, own_function, rate):
    done = heaptally(*OWN, "--rate", rate, "--seed", 1, "--", build_host("attach/entries.cc"),
                     input="\n", env=environment(allocator))
    assert done.stdout == f"ready\n{own_function}\n"
    profile = Profile("dump.pb.gz")
    assert_one_round(profile, own_function, rate)
    assert not profile.warnings
    assert profile.total("mapped_space") < MIB  # the allocator's mappings are not the program's


def test_the_program_gets_what_glibc_would_give_it():
    code = """import ctypes
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
print(libc.malloc_usable_size(ctypes.c_void_p(libc.malloc(1000))), hasattr(libc, "sdallocx"))"""
    assert heaptally(*OWN, "--", PYTHON, "-c", code).stdout == "1000 False\n"


def test_python_frames_and_signal_dumps_work_when_it_is_preloaded_by_hand():
    code = f"""def keep():
    return bytearray({SURE})
kept = keep()
print(flush=True)
input()"""
    with started(PYTHON, "-c", code, env=environment(OWN_LIBRARY)) as process:
        process.stdout.readline()
        for source in dump_by_signal(process.pid), process.pid:
            assert flats(source)["keep <string>:2"] >= SURE


def test_what_needs_jemalloc_says_so_and_how_to_get_it():
    with started(COMMAND, *OWN, "--", build_host("attach/entries.cc")) as process:
        process.stdout.readline()
        assert "--malloc jemalloc" in refusal("holders", process.pid)
        text = heaptally("info", process.pid).stdout
        assert "--malloc jemalloc" in " ".join(text.split())
        assert "size-class" not in text and "jemalloc's" not in text


@each_allocator
def test_pythons_small_objects_are_sampled(allocator, own_function):
    code = """import os
def keep():
    return [bytes(100 - 33) for _ in range(500000)]
kept = keep()
os._exit(0)"""
    heaptally(*OWN, "--seed", 1, "--", PYTHON, "-c", code, env=environment(allocator))
    assert Profile("dump.pb.gz").total(under="keep") == about(500000 * 108, DEFAULT_RATE)
