"""heaptally diff. tests/unit/test_statistics.c has the long runs, on a simulated sampler."""
import os
import shutil
from pathlib import Path

from pprof_builder import Builder
from support import KIB, MIB, ROOT, build_host, heaptally, heaptally_json, profiled, run

PAIR = ("before.pb.gz", "after.pb.gz")


def changes(*arguments):
    return {row["name"]: row for row in heaptally_json("diff", *arguments)["rows"]}


def test_rows_match_by_name_across_builds_and_load_addresses():
    before = Builder().mapping("/old/app", 0x1000).sample(["grow.part.0"], 10).sample([0x1800], 5)
    after = Builder().mapping("/new/app", 0x9000).sample([0x9800], 6).sample(["grow"], 110)
    before.sample(["gone"], 7).sample(["same"], 3).write(PAIR[0])
    after.sample(["same"], 3).write(PAIR[1])
    assert [(row["name"], row["before"], row["after"], row["low"], row["high"], row["significant"])
            for row in changes(*PAIR).values()] == [
        ("grow", 10, 110, 100, 100, True), ("gone", 7, 0, -7, -7, True),
        ("app+0x800", 5, 6, 1, 1, True), ("same", 3, 3, 0, 0, False)]
    heaptally("diff", "--fail-over", 94, *PAIR)
    heaptally("diff", "--fail-over", 93, *PAIR, status=1)


def test_a_leak_beside_a_gibibyte_is_significant_and_churn_is_not():
    run(build_host("tenants.c"), 1024, env=profiled(seed=1))
    rows = changes(*PAIR)
    assert rows["hold"]["significant"] and not rows["refill_cache"]["significant"]
    assert rows["hold"]["high"] - rows["hold"]["low"] < 16 * MIB
    assert rows["refill_cache"]["detectable"] > 4 * rows["refill_cache"]["detectable_at_finer_rate"]
    text = heaptally("diff", *PAIR).stdout
    assert "largest at refill_cache" in text and "At a rate of 32.0 KiB" in text
    assert not changes("--taghide", "born", *PAIR)["hold"]["significant"]
    assert changes(*reversed(PAIR))["hold"]["high"] == -rows["hold"]["low"]
    by_tenant = changes("--by", "tenant", *PAIR)
    assert by_tenant["acme"]["delta"] == 0 and by_tenant["bolt"]["delta"] == rows["hold"]["delta"]
    itself = heaptally_json("diff", PAIR[0], PAIR[0])["total"]
    assert itself["low"] == itself["high"] == 0


def test_the_gate_trips_only_on_sure_growth():
    run(build_host("tenants.c"), 10, env=profiled(seed=1, rate=64 * KIB))
    total = heaptally_json("diff", *PAIR)["total"]
    assert "over the limit of 10.0 MiB" in heaptally("diff", "--fail-over=10M", *PAIR,
                                                     status=1).stderr
    assert not heaptally_json("diff", "--fail-over", total["delta"] - 1, *PAIR)["gate"]["tripped"]
    heaptally("diff", "--fail-over", 0, *reversed(PAIR))


def test_intervals_of_real_dumps_hold_the_truth():
    program, held = build_host("tenants.c"), []
    for seed in range(60):
        run(program, 2, env=profiled(seed=seed))
        live, allocated = changes(*PAIR), changes("--type", "alloc_space", *PAIR)
        top = {row["name"]: row for row in heaptally_json("top", PAIR[1])["rows"]}
        for row, truth in [(live["hold"], 20), (live["refill_cache"], 0), (top["hold"], 22),
                           (allocated["refill_cache"], 30)]:
            held.append(row["low"] <= truth * MIB <= row["high"])
    assert 0.90 <= sum(held) / len(held) < 1


def test_a_directory_is_its_first_and_last_dump_by_their_own_times():
    Path("dumps").mkdir()
    for name, time in ("a", 3), ("b", 1), ("c", 2):
        Builder().set(9, time).sample(["f"], 10 * time).write(f"dumps/{name}.pb.gz")
    Path("dumps/notes.txt").write_text("not a dump")
    total = heaptally_json("diff", "dumps")["total"]
    assert (total["before"], total["after"]) == (10, 30)
    assert heaptally_json("top", "dumps")["total"] == 30


def test_a_copied_directory_keeps_its_order_whatever_the_files_dates():
    Path("dumps").mkdir()
    run(build_host("tenants.c"), 10, env=profiled())
    # The released dump is the oldest, and states its time only after its samples.
    for date, path in enumerate([*reversed(PAIR), ROOT / "tests/fixtures/version_1.pb.gz"]):
        os.utime(shutil.copy(path, f"dumps/{date}.pb.gz"), (4e9 + date,) * 2)
    assert heaptally_json("top", "dumps")["rows"] == heaptally_json("top", PAIR[1])["rows"]
    assert changes("dumps") == changes(*PAIR)


def test_a_directory_that_outlived_a_restart_compares_the_latest_run():
    Path("dumps").mkdir()
    for seed in 1, 2:
        run(build_host("tenants.c"), 10, env=profiled(seed=seed))
        for name in PAIR:
            Path(name).rename(f"dumps/{seed}.{name}")
    latest_run = [f"dumps/2.{name}" for name in PAIR]
    assert heaptally_json("diff", "dumps") == heaptally_json("diff", *latest_run)
    assert "only the latest run's dumps" in heaptally("diff", "dumps").stderr
    assert not heaptally("diff", *latest_run).stderr
    assert "2.after.pb.gz is the later dump" in heaptally("diff", *reversed(latest_run)).stderr
    Path(latest_run[0]).unlink()
    assert heaptally_json("diff", "dumps") == heaptally_json("diff", "dumps/1.before.pb.gz",
                                                             latest_run[1])
    assert "no earlier dump pairs" in heaptally("diff", "dumps").stderr
    assert "dmups/: No such file" in heaptally("diff", "dmups/", status=2).stderr


def test_profiles_of_different_kinds_are_refused():
    cpu = ("cpu", "nanoseconds")
    Builder([cpu], 10 ** 7, cpu).sample(["f"], 10 ** 7).write("cpu.pb.gz")
    Builder().sample(["f"], 1).write("heap.pb.gz")
    for pair in ("cpu.pb.gz", "heap.pb.gz"), ("heap.pb.gz", "cpu.pb.gz"):
        done = heaptally("diff", *pair, status=2)
        assert done.stderr.count("\n") == 1 and not done.stdout
        assert "cpu.pb.gz" in done.stderr and "different kind" in done.stderr
    total = heaptally_json("diff", "cpu.pb.gz", "cpu.pb.gz")["total"]
    assert total["low"] < total["delta"] == 0 < total["high"]


def test_gperftools_columns_compare_with_ours():
    Builder([("objects", "count"), ("space", "bytes")]).sample(["f"], 10).write(PAIR[0])
    Builder().sample(["f"], [1, 999, 1, 15]).write(PAIR[1])
    assert changes(*PAIR)["f"]["delta"] == 5
    assert changes(*reversed(PAIR))["f"]["delta"] == -5
