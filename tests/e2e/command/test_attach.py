"""attach and detach: what they see, what they refuse, and what reports then say."""
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from allocators import COUNT, SIZE, assert_one_round, each_allocator
from attaching import ask, code_of, on_x86_64, ready
from hazards import (IN_NAMESPACES, SURE, about, allowing, both_rates, build_plugin, needs_root,
                     numbers_of_calls, require_namespaces, stack_of)
from pprof_file import Profile
from servers import as_ordinary_user, children_of
from support import (COMMAND, MIB, OWN_LIBRARY, PYTHON, ROOT, build_host, environment, flats,
                     heaptally, heaptally_json, profiled, refusal, run, started, wait_for)

pytestmark = on_x86_64


def dump(pid):
    heaptally("dump", pid, "-o", "dump.pb.gz")
    return Profile("dump.pb.gz")


def awkward(way="plainly", *words, launcher=(), flags=(), **options):
    return ready(*launcher, build_host("attach/awkward.c", *flags), way, *words, **options)


def assert_sees_a_block(process, pid=None):
    assert ask(process) == "done"
    profile = dump(pid or process.pid)
    assert profile.total(leaf="hold") == SURE
    assert stack_of(profile, "hold")[-1] != "[cut]"


@both_rates
@each_allocator
def test_every_function_of_the_allocator_is_counted_once(allocator, own_function, rate):
    with ready(build_host("attach/entries.cc"), env=environment(allocator)) as process:
        ask(process)  # which must not show
        heaptally("attach", process.pid, "--rate", rate)
        assert ask(process) == own_function
        assert_one_round(dump(process.pid), own_function, rate)


def jemalloc_archive():
    return run("gcc", "-print-file-name=libjemalloc_pic.a").stdout.strip()


def test_an_allocator_in_a_program_at_a_fixed_address_is_seen():
    program = build_host("attach/entries.cc", "-no-pie", jemalloc_archive())
    with ready(program) as process:
        assert "entries" in heaptally("attach", process.pid, "--rate", 1).stderr
        assert ask(process) == "mallocx"
        assert_one_round(dump(process.pid), "mallocx", 1)


@both_rates
def test_a_rust_programs_jemalloc_is_seen(rate):
    names = "malloc calloc realloc free mallocx sdallocx posix_memalign aligned_alloc memalign"
    run("objcopy", *(f"--redefine-sym={name}=_rjem_{name}" for name in names.split()),
        jemalloc_archive(), "libprefixed.a")
    with ready(build_host("attach/linked_jemalloc.rs", "-L.", "-lstatic=prefixed")) as process:
        ask(process)
        heaptally("attach", process.pid, "--rate", rate)
        ask(process)
        profile = dump(process.pid)
    assert profile.total("alloc_space", under="make_box") == about(COUNT * SIZE, rate)
    assert profile.total(under="make_box") == about(COUNT * SIZE // 2, rate)


def test_a_library_that_is_loaded_later_is_seen():
    with awkward("plainly", build_plugin()) as process:
        heaptally("attach", process.pid)
        ask(process), ask(process)
        assert dump(process.pid).total(leaf="plugin_allocator", under="main") == 2 * SURE


def test_detach_puts_the_code_back_and_another_attach_starts_afresh():
    with awkward() as process:
        before, files = code_of(process.pid), os.listdir(f"/proc/{process.pid}/fd")
        runs, sizes = [], []
        for _ in range(3):
            heaptally("attach", process.pid)
            assert "already" in heaptally("attach", process.pid).stderr
            assert code_of(process.pid) != before
            sizes.append(int(Path(f"/proc/{process.pid}/statm").read_text().split()[0]))
            assert_sees_a_block(process)
            runs.append(dump(process.pid).facts["run"])
            heaptally("detach", process.pid)
            assert "detached" in refusal("top", process.pid)
            assert code_of(process.pid) == before
        assert "not attached" in heaptally("detach", process.pid).stderr
        assert len(set(runs)) == 3 and os.listdir(f"/proc/{process.pid}/fd") == files
        assert (sizes[2] - sizes[1]) * 4096 == SURE + 4096  # the block, and nothing of ours


def test_reports_say_what_they_cannot_see():
    with awkward() as process:
        heaptally("attach", process.pid)
        ask(process)
        dump(process.pid)
        heaptally("merge", "dump.pb.gz", "-o", "sum.pb.gz")
        for words in (["top", "sum.pb.gz"], ["diff", "dump.pb.gz", "dump.pb.gz"],
                      *([report, process.pid] for report in ("top", "leaks", "info", "why"))):
            assert "has been allocated since" in heaptally(*words).stdout, words
        assert "--malloc jemalloc" in refusal("holders", process.pid)
        assert "--malloc jemalloc" in refusal("top", "--type", "pinned_space", process.pid)


def test_gdb_still_works():
    with awkward() as process:
        heaptally("attach", process.pid)
        assert "main" in run("gdb", "-batch", "-p", process.pid, "-ex", "bt").stdout
        assert_sees_a_block(process)


def test_a_process_whose_first_thread_has_ended():
    with awkward("main_has_ended") as process:
        wait_for(lambda: "zombie" in Path(f"/proc/{process.pid}/status").read_text())
        heaptally("attach", process.pid)
        assert_sees_a_block(process)


def test_a_sleep_keeps_its_deadline():
    """The call is then restart_syscall, and not the sleep again from its start."""
    def call():
        return Path(f"/proc/{process.pid}/syscall").read_text().split()[0]
    with started("sleep", 1000) as process:
        wait_for(lambda: call() == numbers_of_calls()["clock_nanosleep"])
        heaptally("attach", process.pid)
        wait_for(lambda: call() == numbers_of_calls()["restart_syscall"])


def test_workers_are_attached_to_one_by_one_even_if_forked_after_an_attach():
    code = f"""import os
print("ready", flush=True)
input()
if os.fork():
    os.wait()
print("forked", flush=True)
input()
kept = bytearray({SURE})
print("done", flush=True)
input()"""
    with ready(PYTHON, "-c", code) as process:
        heaptally("attach", process.pid)
        ask(process)
        [child] = children_of(process.pid)
        assert "its parent" in refusal("top", child)
        assert f"process {child}: attached" in heaptally("attach", "--all", process.pid).stderr
        ask(process)
        assert flats("--all", process.pid)["<module> <string>:8"] >= SURE
        assert heaptally("detach", "--all", process.pid).stderr.count("detached;") == 2


def assert_refused(process, cause):
    before = code_of(process.pid)
    assert cause in refusal("attach", process.pid)
    assert code_of(process.pid) == before
    process.send_signal(signal.SIGCONT)
    assert ask(process) == "done"
    assert "heaptally" not in Path(f"/proc/{process.pid}/maps").read_text().replace(str(ROOT), "")


@pytest.mark.parametrize("way, flags, cause", [
    ("in_handler", [], "safely be loaded"), ("loader_locked", [], "loader is never free"),
    ("plainly", ["-static"], "glibc"), ("plainly", ["-fsanitize=leak"], "sanitizer")])
def test_it_refuses_where_it_is_not_sure(way, flags, cause):
    with awkward(way, flags=flags) as process:
        assert_refused(process, cause)


def test_it_refuses_a_process_that_is_stopped_or_being_debugged():
    def status():
        return Path(f"/proc/{process.pid}/status").read_text()
    with awkward() as process:
        process.send_signal(signal.SIGSTOP)
        wait_for(lambda: "stopped" in status())
        assert_refused(process, "stopped")
        with started("strace", "-o", os.devnull, "-p", process.pid, stderr=subprocess.DEVNULL):
            wait_for(lambda: "TracerPid:\t0" not in status())
            assert_refused(process, "debugging")


def test_it_refuses_an_allocator_whose_start_cannot_be_moved():
    Path("loop.c").write_text('__asm__(".globl je_malloc, je_free; .type je_malloc, @function;"'
                              '".type je_free, @function; je_free: je_malloc: push %rax; 1: pause;"'
                              '"dec %rdi; jnz 1b; pop %rax; ret; .size je_free, . - je_free;"'
                              '".skip 32");')
    run("gcc", "-shared", "loop.c", "-o", "loop.so")
    with awkward(env=environment("./loop.so")) as process:
        assert_refused(process, "je_free in")


def test_it_refuses_a_function_that_another_tool_has_patched():
    code = """import ctypes, sys
with open("/proc/self/mem", "r+b", buffering=0) as memory:
    memory.seek(ctypes.cast(ctypes.CDLL(None).pvalloc, ctypes.c_void_p).value)
    memory.write(b"\\xcc")
print("ready", flush=True)
for _ in sys.stdin:
    print("done", flush=True)"""
    with ready(PYTHON, "-c", code) as process:
        assert_refused(process, "pvalloc is not as in")


def test_a_process_that_was_started_with_heaptally_is_left_alone():
    with awkward(env=profiled()) as process:
        assert "already" in heaptally("attach", process.pid).stderr
        assert "heaptally rate" in refusal("detach", process.pid)
        assert_sees_a_block(process)


def calls_that_are_checked():
    table = (ROOT / "tools/attach/filters.c").read_text()
    return set(re.findall(r"^    CALL\((\w+),", table, re.M))


OWN_CALLS = {"execve", "write", "arch_prctl", "set_tid_address", "set_robust_list", "rseq"}


@needs_root
def test_a_filter_that_kills_for_any_other_call_than_those_checked_is_no_obstacle():
    with awkward("plainly", launcher=allowing(calls_that_are_checked() | OWN_CALLS)) as process:
        for _ in range(2):
            heaptally("attach", process.pid, "--rate", 1)
            assert_sees_a_block(process)
            heaptally("detach", process.pid)


@needs_root
def test_a_filter_that_forbids_one_of_them_is():
    allowed = calls_that_are_checked() - {"memfd_create"} | OWN_CALLS
    with awkward(launcher=allowing(allowed)) as process:
        assert_refused(process, "memfd_create")


def test_an_ordinary_user_attaches_to_their_own_process(public_folder):
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    if yama.exists() and int(yama.read_text()):
        pytest.skip("Yama lets only root do so here")
    command, _, program = (shutil.copy(path, public_folder)
                           for path in (COMMAND, OWN_LIBRARY, build_host("attach/awkward.c")))
    user = as_ordinary_user() | {"cwd": public_folder}
    with ready(program, "plainly", **user) as process:
        run(command, "attach", process.pid, **user)
        assert_sees_a_block(process)
        run(command, "detach", process.pid, **user)


def in_container(*mounts):
    """It has a pid namespace, and cannot see our library or libunwind."""
    require_namespaces()
    hidden = [Path(run("gcc", f"-print-file-name={name}").stdout.strip()).resolve()
              for name in ("libunwind-x86_64.so.8", "libunwind.so.8")] + [OWN_LIBRARY.resolve()]
    script = " && ".join([*(f"mount --bind /dev/null {path}" for path in hidden), *mounts])
    return [*IN_NAMESPACES, "--pid", "--fork", "--mount-proc", "sh", "-c", f'{script} && exec "$@"',
            "sh"]


def test_a_process_in_a_container():
    with awkward(launcher=in_container()) as process:
        [inner] = children_of(process.pid)
        heaptally("attach", inner)
        assert_sees_a_block(process, inner)


def test_a_container_with_no_proc_is_refused():
    with awkward(launcher=in_container("mount -t tmpfs none /proc")) as process:
        [inner] = children_of(process.pid)
        assert "no /proc" in refusal("attach", inner)
        assert ask(process) == "done"


def verdicts_after(rounds, *words):
    """Ten rounds replace the whole cache."""
    with ready(build_host("attach/cache_and_leak.c"), *words) as process:
        heaptally("attach", process.pid, "--rate", "32K")
        for number in range(1, rounds + 1):
            ask(process)
            if number % 2 == 0:
                heaptally("dump", process.pid, "-o", f"{number:02}.pb.gz")
    return [{row["name"]: row["verdict"] for row in heaptally_json("leaks", source)["rows"]}
            for source in (".", f"{rounds:02}.pb.gz")]


@pytest.mark.parametrize("words", [[], ["leaking"]], ids=str)
def test_a_cache_that_replaces_older_objects_is_not_accused(words):
    for verdicts in verdicts_after(8, *words):
        assert verdicts["cache_entry"] == "unclear"


def test_a_leak_is_named_once_the_cache_has_turned_over():
    of_series, of_last = verdicts_after(30, "leaking")
    assert of_series["leak"] == "leak"
    assert "leak" not in (of_series["cache_entry"], of_last["cache_entry"])


LEAKING = f"""import time
def remember():
    return bytearray(b"x" * {MIB // 8})
print("ready", flush=True)
kept = []
while True:
    kept.append(remember())
    time.sleep(0.01)"""


def test_why_attaches_answers_and_detaches():
    with ready(PYTHON, "-c", LEAKING) as process:
        before = code_of(process.pid)
        first = heaptally_json("why", process.pid, "--attach", "--seconds", 2)["findings"][0]
        assert (first["kind"], first["line"]) == ("growing", 3)
        assert code_of(process.pid) == before


def test_why_detaches_even_if_it_is_killed():
    with awkward() as process:
        before = code_of(process.pid)
        with started(COMMAND, "why", process.pid, "--attach", stderr=subprocess.PIPE) as why:
            assert "watching" in why.stderr.readline()
            assert code_of(process.pid) != before
        wait_for(lambda: code_of(process.pid) == before)


def test_instructions_are_decoded_as_objdump_does():
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    listing = run("objdump", "-d", "-j", ".text", "--insn-width=15", libc).stdout
    listed = re.findall(r"^ +(\w+):\t([\w ]+?) *\t(?!fst|fclex|fsave|finit)(.*)", listing, re.M)
    decoded = run(build_host("attach/decode.c"),
                  input="".join(f"{code.replace(' ', '')}cccc\n" for _, code, _ in listed)).stdout
    assert len(listed) > 100000
    for (address, code, text), line in zip(listed, decoded.splitlines(), strict=True):
        length, distance = map(int, line.split())
        assert length == len(code.split()), text
        target = re.search(r"(?:# |^(?:bnd )?(?:j\w+|call) +)([0-9a-f]+) <", text)
        assert not target or int(address, 16) + length + distance == int(target[1], 16), text
