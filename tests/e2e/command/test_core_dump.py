"""Core dumps as sources. tests/e2e/command/test_process.py compares one with its living process."""
import os
import resource
import signal
import struct
from pathlib import Path

import pytest

from puppet import contents, core_of, dumped, ledger_of, puppet
from support import COMMAND, refusal, started

PT_LOAD = 1


def segments_of(core):
    """The offset and size of each stretch of memory in a core dump."""
    with core.open("rb") as file:
        table_offset, count = struct.unpack("<32xQ16xH", file.read(58))
        file.seek(table_offset)
        entries = struct.iter_unpack("<I4xQ16xQ16x", file.read(56 * count))
    return [(offset, size) for kind, offset, size in entries if kind == PT_LOAD and size]


def offset_of_ledger(core):
    with core.open("rb") as file:
        for offset, size in segments_of(core):
            for page in range(offset, offset + size, 4096):
                if os.pread(file.fileno(), 20, page) == b"heaptally ledger\2\0\0\0":
                    return page


def test_a_core_that_the_kernel_wrote():
    if Path("/proc/sys/kernel/core_pattern").read_text().strip() != "core":
        pytest.skip("this system sends core dumps elsewhere")
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if most != resource.RLIM_INFINITY:
        pytest.skip("core dumps are limited here")
    allow_core = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_CORE, (most, most))}
    with puppet(options=allow_core) as host:
        host.do("first", 100, 3000)
        alive = dumped(host.pid)
        host.send("abort")
        assert host.process.wait() == -signal.SIGABRT
    [core] = Path().glob("core*")
    assert alive.total(leaf="hold_first") == 300_000
    assert contents(dumped(core)) == contents(alive)
    core.unlink()


def test_a_cut_off_core_says_so():
    with puppet(memory="4M") as host:
        host.do("first", 100, 3000)
        core = core_of(host.pid)
    whole, ledger = dumped(core), offset_of_ledger(core)
    assert not whole.warnings
    os.truncate(core, sum(segments_of(core)[-1]) - 1)
    barely_cut = dumped(core)
    assert contents(barely_cut) == contents(whole) and "cut off" in barely_cut.warnings[0]
    for size in (ledger + 40_000, ledger + 100, 100_000, 1000, 64, 20):
        os.truncate(core, size)
        assert f"{core}: the core dump is cut off, at {size} of" in refusal("top", core)


def test_the_core_of_a_process_with_a_ledger_file_points_to_that_file():
    with puppet(ledger=".", memory="4M") as host:
        host.do("first", 100, 3000)
        child = host.do("fork")
        for pid in (host.pid, child):
            named = refusal("dump", core_of(pid), "-o", "out").split()[-1]
            assert Path(named).is_absolute() and ledger_of(pid).samefile(named)


def test_the_core_of_a_process_without_heaptally_says_so():
    with started("cat") as process:
        assert "did not run with libheaptally.so" in refusal("top", core_of(process.pid))


def test_a_program_is_not_a_core():
    assert "not a profile or a core dump" in refusal("top", COMMAND)
