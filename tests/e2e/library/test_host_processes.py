"""Hosts that fork, exec, confine themselves, end in odd ways or run under tight limits."""
import os
import shutil
import signal
from collections import defaultdict

import pytest
from hazards import (IN_NAMESPACES, NO_TIMER, SURE, assert_all_freed, both_rates, build_plugin,
                     compare, needs_root, require_namespaces, stack_of)
from support import HOSTS, JEMALLOC, KIB, LIBRARY, MIB, ROOT, build_host, dumps_in, environment, run


def blocks_held(profiles):
    return sorted(profile.total(leaf="hold") / SURE for profile in profiles)


@both_rates
@pytest.mark.parametrize("settings", [{}, {"ledger": "."}], ids=["in_memory", "in_a_file"])
def test_fork_while_other_threads_allocate_dump_and_load(rate, settings):
    result = compare(build_host("processes/fork_under_load.c"), build_plugin(), rate=rate,
                     **settings)
    children = result.dumped_on("call")
    assert len({child.facts["run"] for child in children}) == int(result.stdout)
    for child in children:
        assert stack_of(child, "be_child")[:3] == ("hold", "be_child", "main")
        assert child.total(under="be_child") == SURE
    assert result.at_exit.total("alloc_space", under="be_child") == 0
    assert_all_freed(result.at_exit, "plugin_allocator")


@both_rates
def test_a_child_of_a_single_threaded_host_finds_no_lock_of_libcs_held(rate):
    result = compare(build_host("processes/fork_while_profiler_works.c"), rate=rate,
                     out="heaptally.%t.%h.pb.gz")
    assert set(blocks_held(result.profiles)) == {1}


def test_a_child_that_exits_while_the_cgroup_is_read_moves_no_file_of_the_hosts(tmp_path):
    (tmp_path / "memory.max").write_text("1000")  # and a last line needs no line end
    (tmp_path / "memory.current").write_text("950")
    (tmp_path / "memory.stat").write_text("long_enough_to_fork_in 0\n" * 200_000)
    result = compare(build_host("processes/keep_file_position.c"), near_limit="90%",
                     cgroup=tmp_path, at_exit=0)
    assert result.stdout == "moved by 0\n" and result.dumped_on("limit")


@both_rates
@pytest.mark.parametrize("settings", [{}, {"ledger": "."}], ids=["in_memory", "in_a_file"])
def test_fork_handlers_that_allocate_and_children_that_skip_them(rate, settings):
    result = compare(build_host("processes/fork_in_odd_ways.c"), rate=rate, **settings)
    assert blocks_held(result.dumped_on("signal")) == [1] and len(result.dumped_on("exit")) == 2
    # Those that were registered first run while the profiler is locked for the fork.
    assert result.at_exit.total("alloc_space", under="allocate_in_handler") == 2 * SURE
    assert any("fork handler" in warning for warning in result.at_exit.warnings)
    assert result.at_exit.total("alloc_space", under="finish_child") == 0


@both_rates
def test_each_worker_answers_the_signal_with_files_of_its_own(rate):
    by_pid = defaultdict(list)
    for profile in compare(build_host("processes/master_and_workers.c"), rate=rate,
                           at_exit=0).profiles:
        by_pid[profile.facts["pid"]].append(profile)
    assert sorted(map(blocks_held, by_pid.values())) == [[count, count] for count in range(1, 6)]


@both_rates
def test_a_child_answers_a_signal_that_came_before_it_first_ran(rate):
    result = compare(build_host("processes/signal_new_children.c"), rate=rate, at_exit=0)
    assert blocks_held(result.profiles) == [1] * int(result.stdout)
    assert len({profile.facts["pid"] for profile in result.profiles}) == int(result.stdout)


@both_rates
def test_a_program_that_execs_itself_overwrites_nothing(rate):
    profiles = compare(build_host("processes/exec_itself.c"), "a", "b", rate=rate,
                       at_exit=0).profiles
    assert blocks_held(profiles) == [1, 2, 3]
    assert len({profile.facts["pid"] for profile in profiles}) == 1
    assert len({profile.facts["run"] for profile in profiles}) == 3


@both_rates
def test_a_restart_with_the_same_pid_overwrites_nothing(rate):
    require_namespaces()
    host = build_host("processes/exec_itself.c")
    twice = ["sh", "-c", 'unshare --pid --fork "$@" && unshare --pid --fork "$@"', "sh"]
    profiles = compare(host, launcher=IN_NAMESPACES + twice, rate=rate).profiles
    assert [profile.facts["pid"] for profile in profiles] == ["1"] * 4
    assert blocks_held(profiles) == [1] * 4


@both_rates
@pytest.mark.parametrize("inherited", [signal.SIG_DFL, signal.SIG_IGN], ids=["default", "ignored"])
def test_children_start_with_the_signals_that_they_would_have_had(rate, inherited):
    result = compare(build_host("processes/spawn_children.c"), rate=rate, warnings=1,
                     options={"preexec_fn": lambda: signal.signal(signal.SIGUSR2, inherited)})
    assert len(result.stdout.splitlines()) == 8
    assert blocks_held(result.profiles) == [1]


@both_rates
@pytest.mark.parametrize("confinement",
                         ["nothing", pytest.param("setuid", marks=needs_root), "chroot"])
def test_a_daemons_files_are_not_touched(rate, confinement, public_folder):
    if confinement == "chroot":
        require_namespaces()
    result = compare(build_host("processes/daemonize.c"), confinement, rate=rate, out=".",
                     launcher=IN_NAMESPACES if confinement == "chroot" else (),
                     parent=public_folder)
    files = list(result.folder.glob("file*"))
    assert len(files) == 16
    assert {file.read_bytes() for file in files} == {b"the daemon's own bytes\n"}
    if confinement == "nothing":
        assert blocks_held(result.profiles) == [0, 1, 1]  # the first is the daemon's parent's
    else:  # the program's file may be out of reach, and its names with it
        profile = result.read("inside") if confinement == "chroot" else result.dumped_on("exit")[0]
        [block] = [sample for sample in profile.samples if sample.values["inuse_space"] == SURE]
        assert block.stack[0] in ("hold", None) and len(block.stack) > 3


@both_rates
@pytest.mark.parametrize("extra", ["nothing", "timer", "periodic"])
def test_the_process_ends_with_the_hosts_last_thread(rate, extra):
    result = compare(build_host("processes/end_main_thread.c"), extra, rate=rate,
                     interval="1h" if extra == "timer" else "off")
    assert result.stdout == "last thread ends\nexit handler ran\n" * 2
    assert blocks_held(result.dumped_on("signal")) == [1, 1]
    assert blocks_held(result.dumped_on("exit")) == [1, 1]


@both_rates
def test_unshare_and_setns_work_and_dumps_go_on(rate):
    require_namespaces()
    result = compare(build_host("processes/enter_namespaces.c"), rate=rate)
    assert result.stdout.count(": ok") == 3
    assert blocks_held(result.dumped_on("signal")) == [1, 2, 3, 4]


@both_rates
def test_a_new_pid_namespace_forbids_threads_but_harms_nobody(rate):
    require_namespaces()
    result = compare("unshare", "--map-root-user", "--pid", "--fork",
                     build_host("processes/exec_itself.c"), rate=rate, warnings=1)
    assert blocks_held(result.dumped_on("signal")) == [1]


@needs_root
@both_rates
def test_setpriv_drops_privileges(rate, public_folder, public_library):
    result = compare("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "id",
                     rate=rate, library=public_library, parent=public_folder,
                     prepare=lambda folder: folder.chmod(0o777))
    assert result.stdout.startswith("uid=65534") and result.at_exit.facts["program"] == "id"


@both_rates
def test_a_sandboxed_host_can_run_without_the_profilers_thread(rate):
    result = compare(build_host("processes/sandbox_itself.c"), build_plugin(), rate=rate,
                     signal="none", baseline=JEMALLOC,
                     also=NO_TIMER)
    assert result.stdout == "1 thread\n"


@both_rates
@pytest.mark.parametrize("way", ["exit", "_exit", "exec"])
def test_leaving_in_the_middle_of_a_dump_leaves_no_half_file(rate, way):
    result = compare(build_host("processes/leave_during_dump.c"), way, rate=rate)
    assert len({profile.facts["pid"] for profile in result.profiles}) == int(result.stdout) + 1
    assert set(blocks_held(result.profiles)) == {1}
    assert len(result.dumped_on("exit")) == (int(result.stdout) if way != "exec" else 0) + 1


@both_rates
@pytest.mark.parametrize("dump_signal", ["USR2", "none"])
def test_a_signal_handler_calls_exit_inside_the_allocator(rate, dump_signal):
    result = compare(build_host("processes/exit_inside_allocator.c"), rate=rate, signal=dump_signal,
                     baseline=JEMALLOC)
    assert blocks_held(result.profiles) == [1]


def test_a_handler_that_calls_exit_elsewhere_gets_a_whole_dump():
    result = compare(build_host("processes/exit_inside_allocator.c"), "outside", signal="none")
    assert "memory.held" in result.at_exit.facts


@both_rates
@pytest.mark.parametrize("limit_mib", [96, 400])
def test_a_tight_address_space_leaves_the_host_most_of_its_room(rate, limit_mib, tmp_path_factory):
    # One heap in ten lies across a multiple of 1 GiB, and jemalloc then takes 6 MiB more.
    results = [compare(build_host("processes/fill_address_space.c"), rate=rate, warnings=1,
                       launcher=["prlimit", f"--as={limit_mib * MIB}"], malloc_conf="retain:false",
                       baseline=JEMALLOC, parent=tmp_path_factory.mktemp("try"))
               for _ in range(3)]
    assert (max(result.figure("room_mib") for result in results)
            >= 0.8 * max(result.plain.figure("room_mib") for result in results))
    for result in results:
        assert result.at_exit.total(leaf="hold") == SURE
        assert_all_freed(result.at_exit, "fill")


@both_rates
def test_mlockall_does_not_make_the_ledgers_reservation_resident(rate):
    result = compare(build_host("processes/lock_all_memory.c"), rate=rate, baseline=JEMALLOC)
    assert (result.figure("resident_kib") - result.plain.figure("resident_kib")) * KIB < 16 * MIB
    assert blocks_held(result.profiles) == [1, 1]


@both_rates
def test_the_host_writes_its_own_dumps_when_threads_are_refused(rate):
    result = compare(build_host("processes/exec_itself.c"), rate=rate, interval="off",
                     launcher=[build_host("processes/refuse_threads.c")])
    assert blocks_held(result.dumped_on("signal")) == blocks_held(result.dumped_on("exit")) == [1]


def test_a_timer_that_gets_no_thread_is_reported():
    result = compare(build_host("loader/hold_one_block.c"), warnings=1, interval="1h",
                     launcher=[build_host("processes/refuse_threads.c")])
    assert "cannot start a thread" in result.warnings[0]
    assert result.at_exit.total(leaf="hold") == SURE


@both_rates
def test_the_host_runs_and_has_names_without_proc(rate):
    require_namespaces()
    hide_proc = ["sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh"]
    result = compare(build_host("processes/exec_itself.c"), rate=rate, warnings=1,
                     launcher=IN_NAMESPACES + hide_proc)
    assert blocks_held(result.profiles) == [1, 1]


@needs_root
def test_a_set_uid_program_ignores_the_settings(public_folder):
    if os.statvfs(public_folder).f_flag & os.ST_NOSUID:
        pytest.skip("the scratch folder's file system ignores set-uid")
    shutil.copy(LIBRARY, public_folder / "libheaptally.so.0")
    program = public_folder / "privileged"
    run("gcc", f"-I{ROOT}", "-D_GNU_SOURCE", HOSTS / "holds_memory.c", "-Wl,--no-as-needed",
        LIBRARY, f"-Wl,-rpath,{public_folder}", "-o", program)
    env = environment(HEAPTALLY_AT_EXIT=1, HEAPTALLY_OUT=public_folder, HEAPTALLY_RATE="bad")
    assert "ignored" in run(program, input="", env=env).stderr
    os.chown(program, 65534, -1)
    program.chmod(0o4755)
    assert run(program, input="", env=env).stderr == ""
    assert len(dumps_in(public_folder)) == 1
