"""The manual's image under podman, with its default seccomp profile and capabilities."""
import shutil
from pathlib import Path

import pytest

from machine import eventually, recipe, report, sh
from support import MIB, ROOT, dumps_in


@pytest.fixture(scope="module", autouse=True)
def image(tmp_path_factory):
    """podman-docker gives podman the name docker."""
    folder = tmp_path_factory.mktemp("image")
    for file in "/usr/local/bin/server", *ROOT.glob("build/*.deb"):
        shutil.copy(file, folder)
    (folder / "Dockerfile").write_text(recipe("Containers", "dockerfile"))
    sh("touch /etc/containers/nodocker; "
       "docker import /srv/debian.tar docker.io/library/debian:12-slim; "
       "docker build --network none --tag server .", cwd=folder)


def start(*options):
    """Returns the server's pid on the host, once it holds 64 MiB."""
    sh(f"docker run --detach --network none --name server {' '.join(options)} server")
    eventually(lambda: "full" in sh("docker logs server").stdout, "the server")
    pid = sh("docker inspect --format '{{.State.Pid}}' server").stdout.strip()
    assert "Seccomp:\t2" in Path(f"/proc/{pid}/status").read_text()
    return pid


@pytest.fixture(autouse=True)
def no_container_afterwards():
    yield
    sh("docker rm --force --time 0 server")


def leaked(*source):
    return {row["name"]: row["flat"] for row in report("top", *source)["rows"]}["leak"]


ALL_64 = pytest.approx(64 * MIB, rel=0.3)  # six standard errors


def test_the_container_dumps_on_a_signal_and_is_read_from_the_host():
    pid = start()
    signal, read, *from_host = recipe("Containers", "sh").splitlines()
    sh(signal)
    eventually(lambda: dumps_in(f"/proc/{pid}/root/heaps"), "a dump")
    assert " leak" in sh(read).stdout and leaked("heaps") == ALL_64
    assert " leak" in sh("\n".join(from_host)).stdout and leaked(pid) == ALL_64
    assert "leak" in sh(f"heaptally holders {pid}").stdout
    sh(f"heaptally record --seconds 3 -o cpu.pb.gz {pid}")
    assert report("top", "cpu.pb.gz")["rows"][0]["name"] == "spin"


def test_a_container_with_no_library_is_attached_to_from_the_host():
    pid = start("--env", "LD_PRELOAD=")
    assert "libheaptally" not in Path(f"/proc/{pid}/maps").read_text()
    sh(f"heaptally attach {pid}")
    rows = eventually(lambda: report("top", "--type", "alloc_space", pid)["rows"], "a sample")
    assert rows[0]["name"] == "main"
    sh(f"heaptally detach {pid}")
    assert sh("docker inspect --format '{{.State.Running}}' server").stdout == "true\n"


def test_root_in_the_container_is_told_what_works_there():
    """The command is the host's, with the libraries that it needs."""
    with_command = "--volume /usr:/usr:ro"
    record = "docker exec server heaptally record --seconds 3 -o /heaps/cpu.pb.gz 1"
    pid = start(with_command, "--user", "nobody")
    for command, capability in [(record, "SYS_ADMIN"),
                                ("docker exec server heaptally top 1", "SYS_PTRACE")]:
        said = sh(command.replace("exec", "exec --user root"), status=2).stderr
        assert "sudo" not in said and f"CAP_{capability}" in said and "host" in said
    assert leaked(pid) == ALL_64
    sh("docker rm --force --time 0 server")
    start(with_command, "--user", "nobody", "--cap-add", "SYS_ADMIN,SYS_PTRACE")
    sh(record.replace("exec", "exec --user root"))
    assert " spin" in sh("docker exec --user root server heaptally top /heaps/cpu.pb.gz").stdout
    assert " leak" in sh("docker exec --user root server heaptally top 1").stdout
