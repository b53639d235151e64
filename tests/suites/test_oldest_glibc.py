"""The library and the archive on a real glibc 2.34: AlmaLinux 9's, from conda-forge."""
import json
import os
import re
import shutil
from pathlib import Path

import pytest

import conda
from pprof_file import Profile
from support import MIB, PYTHON, ROOT, build_host, environment, run, started

pytestmark = [pytest.mark.long,
              pytest.mark.skipif(not conda.can_install(), reason="there is no micromamba")]
BUILD_TIME_LIMIT = 1800


@pytest.fixture(scope="module")
def root():
    prefix = conda.installed("sysroot_linux-64=2.34", "libstdcxx", "libgcc").parent
    found = prefix / "x86_64-conda-linux-gnu/sysroot"
    assert "version 2.34" in run(found / "lib64/ld-linux-x86-64.so.2", "--version").stdout
    return found


def test_the_hazards_of_the_loader_and_of_unwinding(root):
    files = ["test_host_loader.py", "test_host_unwinding.py", "test_host_threads.py",
             "test_stacks.py"]
    run(PYTHON, "-m", "pytest", "-p", "no:cacheprovider", "--basetemp", Path("inner").absolute(),
        *(f"tests/e2e/library/{name}" for name in files), cwd=ROOT,
        env=environment(TESTED_GLIBC=root, GCONV_PATH=root / "usr/lib64/gconv"),
        timeout=BUILD_TIME_LIMIT)


@pytest.fixture(scope="module")
def archive():
    path = run(ROOT / "dev", "package", "archive", timeout=BUILD_TIME_LIMIT).stdout.split()[-1]
    assert path.endswith("-glibc2.34.tar.gz")
    return ROOT / path


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can enter another system")
@pytest.mark.parametrize("folder", ["a folder", "a:folder"])
def test_the_archive_needs_nothing_but_that_glibc(root, archive, folder):
    for name in "proc", "dev", f"home/{folder}":
        Path("system", name).mkdir(parents=True)
    shutil.copytree(root / "lib64", "system/lib64")
    run("tar", "-xf", archive, "-C", f"system/home/{folder}", "--strip-components=1")
    shutil.copy(build_host("leaks_steadily.c"), "system")
    Path("system/home").chmod(0o777)
    heaptally = ["unshare", "--mount", "sh", "-c", "mount --rbind /proc system/proc && "
                 'mount --rbind /dev system/dev && exec unshare -R system -w /home -S 1 -G 1 "$@"',
                 "-", f"/home/{folder}/bin/heaptally"]

    def rows(*arguments, **options):
        return json.loads(run(*heaptally, *arguments, "--json", **options).stdout)["rows"]

    with started(*heaptally, "run", "--rate", 1, "/leaks_steadily") as server:
        assert server.stdout.readline() == "full\n"
        assert rows("top", server.pid)[0]["flat"] == 64 * MIB
        run(*heaptally, "dump", server.pid, "-o", "heap.pb.gz")
        assert Profile("system/home/heap.pb.gz").total(leaf="leak", under="main") == 64 * MIB
        assert " leak" in run(*heaptally, "holders", server.pid).stdout
        answer = run(*heaptally, "why", server.pid).stdout
        assert re.search(r"MiB +lost +leak leaks_steadily.c:", answer), answer
        run(*heaptally, "report", "-o", "page.html", "heap.pb.gz")
    checked = run(*heaptally, "check", "/leaks_steadily", 5, "end", status=1)
    assert " leak" in checked.stderr
