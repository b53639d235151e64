"""No other user can read a dump or list the directory that `run` makes for them."""
import os
import shutil
from pathlib import Path

import pytest
from hazards import needs_root
from support import build_host, dumps_in, heaptally, profiled, run

NOBODY = 65534


@pytest.mark.parametrize("umask, mode", [(0, 0o640), (0o022, 0o640), (0o077, 0o600)])
def test_a_dump_is_for_its_owner_and_their_group(umask, mode):
    heaptally("run", "--out", "new/dumps/", "--ledger", "ledgers", "true", umask=umask)
    assert [path.stat().st_mode & 0o777 for path in dumps_in("new/dumps")] == [mode]
    assert not any(Path(name).stat().st_mode & 0o004 for name in ("new", "new/dumps", "ledgers"))


@needs_root
def test_another_user_can_write_a_dump_there_but_read_none(public_folder, public_library):
    folder = public_folder / "dumps"
    heaptally("run", "--out", f"{folder}/", "true")
    [roots] = dumps_in(folder)
    as_other = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": "/"}
    run("cat", roots, status=1, **as_other)
    run("ls", folder, status=2, **as_other)
    run("true", env=profiled(at_exit=1, out=folder) | {"LD_PRELOAD": public_library}, **as_other)
    assert [path.stat().st_uid for path in dumps_in(folder)] == [0, NOBODY]


def test_file_names_have_no_control_characters():
    program = shutil.copy(build_host("signals/end_somehow.c"), "a\x1b[2J\n\x9b\x7fé")
    run(f"./{program}", "pipe", status=None, env=profiled(at_exit=1, ledger="."))
    made = sorted(name.split(".")[1] for name in os.listdir() if name != program)
    assert made == ["a_[2J___é"] * 2
