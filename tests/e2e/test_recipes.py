"""The manual's recipes, run as printed wherever that needs no machine of its own (tests/vm)."""
import re
import shutil
from pathlib import Path

import pytest

from manual_pages import code_block
from pprof_file import Profile
from support import (PYTHON, ROOT, build_host, dump_by_signal, environment, heaptally_json,
                     install_under, run, started)

PAGES = {"systemd": "install.md", "Containers": "install.md", "Kubernetes": "install.md",
         "Rust": "runtimes.md", "Labels": "runtimes.md", "A leak gate in CI": "leaks.md"}


def recipe(heading, language):
    return code_block(PAGES[heading], heading, language)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment in which the command, the library and the pkg-config file are found."""
    stage = tmp_path_factory.mktemp("stage")
    prefix = install_under(stage)
    return environment(PATH=f"{prefix}/bin:/usr/bin:/bin", LD_LIBRARY_PATH=prefix / "lib",
                       PKG_CONFIG_PATH=prefix / "lib/pkgconfig", PKG_CONFIG_SYSROOT_DIR=stage)


def follow(heading, env, status=0):
    return run("sh", "-ec", recipe(heading, "sh"), env=env, status=status).stdout


def assert_dumps_on_signal(variables, folder, installed):
    """Profiles a program with these variables, their paths moved into the scratch folder."""
    moved = {name: re.sub("^/", f"{Path.cwd()}/", value) for name, value in variables.items()}
    with open("stderr", "w") as stderr, started(
            build_host("holds_memory.c"), env=installed | moved | {"HEAPTALLY_RATE": "1"},
            stderr=stderr) as process:
        process.stdout.readline()
        assert Profile(dump_by_signal(process.pid, folder)).total(leaf="hold") == 1000
    assert not Path("stderr").read_text()


def test_systemd(installed):
    unit = recipe("systemd", "ini")
    Path("server.service").write_text(unit + "ExecStart=/bin/true\n")
    assert "server.service" not in run("systemd-analyze", "verify", "./server.service").stderr
    for folder in re.search("ReadWritePaths=(.*)", unit)[1].split():
        Path(f".{folder}").mkdir(parents=True)
    pairs = " ".join(re.findall("^Environment=(.*)", unit, re.MULTILINE)).split()
    assert_dumps_on_signal(dict(pair.split("=") for pair in pairs), "var/lib/server-heaps",
                           installed)
    assert list(Path("run").glob("*/*.ledger"))


def test_the_variables_for_containers_and_kubernetes(installed):
    pairs = re.search("^ENV (.*)", recipe("Containers", "dockerfile"), re.MULTILINE)[1].split()
    in_image = dict(pair.split("=") for pair in pairs)
    in_pod = dict(re.findall(r'name: (\w+), value: "?([^"}]+)', recipe("Kubernetes", "yaml")))
    Path("heaps").mkdir()
    assert_dumps_on_signal(in_image, "heaps", installed)
    Path("cgroup").mkdir()
    for name, text in {"max": 2 << 30, "current": 1 << 20, "stat": "inactive_file 0"}.items():
        Path(f"cgroup/memory.{name}").write_text(f"{text}\n")
    assert len(in_pod) == 3
    assert_dumps_on_signal(in_image | in_pod | {"HEAPTALLY_CGROUP": "/cgroup"}, "heaps", installed)


@pytest.mark.skipif(not shutil.which("rustc"), reason="there is no rustc")
def test_rust(installed):
    Path("target/release").mkdir(parents=True)
    shutil.copy(build_host("leaks_collections.rs"), "target/release/app")
    assert re.search(r"function\n.* leaks_collections::remember_orders", follow("Rust", installed))


def test_python(installed):
    Path("app.py").write_text(recipe("Labels", "python"))
    run(PYTHON, "-B", "app.py", env=environment(PYTHONPATH=ROOT / "include"))
    report = follow("Labels", installed)
    top = run("heaptally", "top", "peak.pb.gz", env=installed).stdout
    assert re.search(r"function\n.* load\S* app.py:5", top)
    assert re.search(r"step\n.* load\n.* index\n", report)
    [label] = heaptally_json("tags", "peak.pb.gz")["labels"]
    assert label["values"][0]["total"] > 200_000 * 50  # the strings, and not only their list


@pytest.mark.parametrize("leaks", [False, True])
def test_the_leak_gate(leaks, installed):
    Path("leak_test.c").write_text(recipe("A leak gate in CI", "c"))
    Path("server.c").write_text(f"""#include <stdlib.h>
        void *cache[500];
        void serve_requests(int count) {{
            for (int i = 0; i < count; i++) {{
                if ({"i % 10" if leaks else "1"})
                    free(cache[i % 500]);
                cache[i % 500] = malloc(200);
            }}
        }}""")
    report = follow("A leak gate in CI", installed, status=int(leaks))
    assert ("serve_requests" in report) == leaks
