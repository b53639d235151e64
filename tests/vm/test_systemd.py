"""The manual's drop-in, on Debian's own units with their hardening."""
import contextlib
import re
import shutil
import socket
from pathlib import Path

from machine import eventually, recipe, report, sh
from pprof_file import Profile
from support import MIB, dumps_in

DUMPS, LEDGERS = Path("/var/lib/server-heaps"), Path("/run/server-heaps")
NOW, LATER, AFTER_A_KILL = range(3)


def follow(unit, commands, **options):
    return sh(re.sub(r" server\b(?!-)", f" {unit}", commands), **options)


def ask(unit, question, **options):
    return follow(unit, recipe("systemd", "sh", 1).splitlines()[question], **options).stdout


def property_of(unit, name):
    return sh(f"systemctl show -P {name} {unit}").stdout.strip()


@contextlib.contextmanager
def profiling(unit, file=None, text=None):
    """Follows the recipe, except that dumps come more often. The unit must then stop well."""
    file = file or Path(f"/etc/systemd/system/{unit}.service.d/heaptally.conf")
    file.parent.mkdir(exist_ok=True)
    file.write_text((text or recipe("systemd", "ini")).replace("15m", "3s"))
    follow(unit, recipe("systemd", "sh"))
    try:
        yield
        sh(f"systemctl stop {unit}")
        assert "heaptally: " not in sh(f"journalctl --unit {unit}; cat /var/log/nginx/error.log "
                                       "/var/log/postgresql/* /var/log/redis/*").stdout
    finally:
        sh(f"systemctl stop {unit}")
        file.write_text("")
        shutil.rmtree(DUMPS)
        shutil.rmtree(LEDGERS)


def assert_every_process_dumps(unit, at_least):
    main = property_of(unit, "MainPID")
    pids = {main, *sh(f"pgrep --parent {main} || true").stdout.split()}

    def lasting():  # PostgreSQL's autovacuum workers come and go
        return {pid for pid in pids if Path("/proc", pid).exists()}

    eventually(lambda: all(len(list(DUMPS.glob(f"*.{pid}.*.pb.gz"))) >= 4 for pid in lasting()),
               "dumps")
    assert {path.name.split(".")[2] for path in LEDGERS.iterdir()} >= lasting()
    assert len(lasting()) >= at_least
    assert "inuse_space" in ask(unit, NOW)
    assert ask(unit, LATER)
    assert property_of(unit, "MainPID") == main and property_of(unit, "NRestarts") == "0"


def fill_redis(key, size):
    """False if redis is gone."""
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", 6379)) as link:
        link.sendall(f"SETRANGE {key} {size} x\r\n".encode())
        return link.recv(100).startswith(b":")


def test_redis():
    with profiling("redis-server"):
        status = Path(f"/proc/{property_of('redis-server', 'MainPID')}/status").read_text()
        assert "Seccomp:\t2" in status
        assert fill_redis("key", 50 * MIB)
        assert "setrangeCommand" in ask("redis-server", NOW)
        assert_every_process_dumps("redis-server", 1)
        assert Profile(dumps_in(DUMPS)[-1]).total(under="setrangeCommand") >= 50 * MIB
        sh("redis-cli flushall")  # or it would be saved, for the next test to load
    assert property_of("redis-server", "Result") == "success"


def test_nginx_whose_workers_drop_root():
    with profiling("nginx"):
        assert "Welcome to nginx" in sh("curl --silent http://127.0.0.1/").stdout
        assert_every_process_dumps("nginx", 3)
        assert "www-data" in {path.owner() for path in dumps_in(DUMPS)}
        sh("systemctl reload nginx")
        assert "Welcome to nginx" in sh("curl --silent http://127.0.0.1/").stdout
    assert property_of("nginx", "Result") == "success"


def test_postgresql():
    unit = "postgresql@15-main"
    with profiling(unit, Path("/etc/postgresql/15/main/environment"), recipe("systemd", "conf")):
        query = "select count(*) from generate_series(1, 1000)"
        assert sh(f"sudo -iu postgres psql -Atc '{query}'").stdout == "1000\n"
        assert_every_process_dumps(unit, 5)
    assert property_of(unit, "Result") == "success"


def test_redis_dumps_near_its_limit_and_its_ledger_names_the_leak_after_the_kill():
    settings = "Environment=HEAPTALLY_NEAR_LIMIT=90% HEAPTALLY_INTERVAL=off\n"
    with profiling("redis-server", text=recipe("systemd", "ini") + settings.replace("%", "%%")
                   + "MemoryMax=200M\nRestart=no\n"):
        keys = iter(range(100))
        while int(property_of("redis-server", "MemoryCurrent")) < 184 * MIB:
            assert fill_redis(next(keys), 4 * MIB - 100)
        near_limit = Profile(eventually(lambda: dumps_in(DUMPS), "a dump")[0])
        assert near_limit.facts["reason"] == "limit"
        assert near_limit.total(under="setrangeCommand") > 150 * MIB
        while fill_redis(next(keys), 4 * MIB - 100):
            pass
        eventually(lambda: property_of("redis-server", "Result") == "oom-kill", "the kill")
        assert "setrangeCommand" in ask("redis-server", AFTER_A_KILL)
        [row] = report("top", "--all", "-n", 1, "--focus", "setrangeCommand", LEDGERS)["rows"]
        assert near_limit.total(under="setrangeCommand") < row["flat"] < 210 * MIB
