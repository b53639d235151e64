"""Builds and runs programs for the tests."""
import contextlib
import fcntl
import hashlib
import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Set by ./dev test-arm: the aarch64 build and libraries, which run under qemu-user.
EMULATED = os.environ.get("EMULATED_FOLDER")
BUILD = Path(EMULATED or ROOT) / "build"
TOOL_PREFIX = "aarch64-linux-gnu-" if EMULATED else ""
HOSTS = ROOT / "tests/hosts"
# TESTED_LIBRARY puts another build of the library, such as clang's or a package's, to the tests.
LIBRARY = Path(os.environ.get("TESTED_LIBRARY", BUILD / "libheaptally.so"))
OWN_LIBRARY = BUILD / "libheaptally-own.so"
COMMAND = BUILD / "heaptally"
# TESTED_GLIBC names a system root with another glibc, on which the tests' programs then run.
OTHER_GLIBC = os.environ.get("TESTED_GLIBC")
JEMALLOC = "libjemalloc.so.2"
PYTHON = "/usr/bin/python3"
KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

# Time limits only turn a hang into a failure. No test asserts how long anything takes.
TIME_LIMIT = int(os.environ.get("TEST_TIME_LIMIT", 900 if EMULATED else 120))


def environment(preload=None, **variables):
    """The tests' environment, less any profiler settings, plus `variables`."""
    env = {key: value for key, value in os.environ.items()
           if not key.startswith(("HEAPTALLY_", "LD_PRELOAD", "MALLOC_CONF", "DEBUGINFOD_"))}
    if preload:
        env["LD_PRELOAD"] = str(preload)
    return env | {key: str(value) for key, value in variables.items()}


def profiled(**settings):
    """An environment that preloads heaptally: profiled(rate=1) sets HEAPTALLY_RATE=1."""
    return environment(LIBRARY, **{f"HEAPTALLY_{k.upper()}": v for k, v in settings.items()})


def launch(argv, env):
    """The words and the environment that start a program, through the emulator if it needs one."""
    argv, env = [str(word) for word in argv], dict(env or environment())
    if EMULATED and argv[0].startswith(str(BUILD)):
        preload = ["-E", f"LD_PRELOAD={env.pop('LD_PRELOAD')}"] if "LD_PRELOAD" in env else []
        argv = ["qemu-aarch64", "-L", f"{EMULATED}/root", *preload, *argv]
    return {"args": argv, "env": env}


def run(*argv, status=0, env=None, timeout=TIME_LIMIT, **options):
    """Runs a program to its end and checks its exit status, unless `status` is None."""
    options = {"encoding": "utf-8", "errors": "surrogateescape"} | options
    done = subprocess.run(**launch(argv, env), capture_output=True, timeout=timeout, **options)
    assert status is None or done.returncode == status, f"{argv}\n{done.stdout}\n{done.stderr}"
    return done


@contextlib.contextmanager
def started(*argv, env=None, **options):
    """Runs a program, with pipes for stdin and stdout, and kills its process group afterwards."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True} | options
    with subprocess.Popen(**launch(argv, env), start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def heaptally(*arguments, **options):
    return run(COMMAND, *arguments, **options)


def heaptally_json(*arguments, **options):
    return json.loads(heaptally(*arguments, "--json", **options).stdout)


def refusal(*arguments, **options):
    """The one line with which a command fails."""
    done = heaptally(*arguments, status=2, **options)
    assert done.stdout == "" and done.stderr.count("\n") == 1, done
    return done.stderr


def flats(*arguments, **options):
    """The rows of `heaptally top` that hold anything themselves."""
    rows = heaptally_json("top", *arguments, **options)["rows"]
    return {row["name"]: row["flat"] for row in rows if row["flat"]}


def wait_for(condition, what="a condition"):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + TIME_LIMIT
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def dumps_in(folder="."):
    """The finished dumps in a folder, oldest first."""
    return sorted(Path(folder).glob("*.pb.gz"), key=lambda p: (p.stat().st_mtime_ns, p.name))


def dump_by_signal(pid, folder=".", number=signal.SIGUSR2):
    """Asks a process for a dump, and returns the new file."""
    before = set(Path(folder).glob("*.pb.gz"))
    os.kill(pid, number)
    return wait_for(lambda: set(Path(folder).glob("*.pb.gz")) - before, "a dump").pop()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def exclusively(path):
    """Keeps other test workers out while one builds something."""
    with open(path, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def install_under(stage):
    """Installs the build with `stage` as its root, and returns where the prefix ended up."""
    with exclusively(BUILD / "install.lock"):
        run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", Path(stage).absolute())
    return next(Path(stage).absolute().rglob("bin/heaptally")).parent.parent


def flags_to_run_on(root):
    """The C++ libraries are conda's, above that root, and the rest are this system's."""
    system = "/usr/lib/x86_64-linux-gnu"
    return [f"-Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2,-rpath-link={system}",
            f"-Wl,--disable-new-dtags,-rpath={root}/lib64:{root}/../../lib:{system}"]


def build_host(source, *flags, compiler=None):
    """Compiles tests/hosts/`source` as distributions do, at -O2 with no frame pointers."""
    source = HOSTS / source
    compiler = compiler or {".c": "gcc", ".cc": "g++", ".rs": "rustc"}[source.suffix]
    if source.suffix == ".rs":
        argv = [compiler, "-O", source, *flags]
    else:
        argv = [compiler, "-O2", "-g", "-fomit-frame-pointer", "-Wall", "-Wextra", "-Werror",
                "-D_GNU_SOURCE", "-pthread", f"-I{ROOT}", f"-I{ROOT}/include", source, *flags]
    if EMULATED:
        argv = [TOOL_PREFIX + compiler, f"--sysroot={EMULATED}/root", *argv[1:]]
    if OTHER_GLIBC and source.suffix != ".rs" and not {"-static", "-static-pie"} & set(flags):
        argv += flags_to_run_on(OTHER_GLIBC)
    inputs = [source, *sorted(HOSTS.rglob("*.h")), ROOT / "include/heaptally.h"]
    key = hashlib.sha256(repr(argv).encode() + b"".join(path.read_bytes() for path in inputs))
    folder = BUILD / "hosts" / key.hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    program = folder / (source.stem + (".so" if "-shared" in flags else ""))
    with exclusively(folder / "lock"):
        if not program.exists():
            run(*argv, "-o", program)
    return program
