"""Freed memory goes back to the kernel about as on glibc, and memory that is reused stays."""
from pathlib import Path

import pytest
from support import KIB, MIB, build_host, profiled, run

SPIKE = 500_000, 1000


def fill_and_free(rounds, count, size, *flags, **variables):
    run(build_host("glibc/fill_and_free.c", *flags), rounds, count, size,
        env=profiled(seed=1) | variables)
    return int(Path("resident_kib").read_text()) * KIB, int(Path("faults").read_text())


@pytest.mark.parametrize("rounds, count, size", [
    (1, *SPIKE), (3, *SPIKE), (1, 60_000, 1000), (2, 2000, 100_000), (2, 8, 30_000_000)])
def test_an_idle_process_keeps_little_of_a_spike(rounds, count, size):
    resident, _ = fill_and_free(rounds, count, size)
    on_glibc, _ = fill_and_free(rounds, count, size, LD_PRELOAD="")
    assert resident < on_glibc + 40 * MIB


@pytest.mark.parametrize("count, size", [(1, 9_000_000), (1, 32 * MIB), (100_000, 641)])
def test_memory_that_comes_back_is_reused(count, size):
    _, faults = fill_and_free(4, count, size)
    assert faults < count * size / (4 * KIB) / 20


@pytest.mark.parametrize("setting", ["dirty_decay_ms:10000", "dirty_decay_ms:-1"])
def test_the_users_decay_time_wins(setting):
    resident, _ = fill_and_free(1, *SPIKE, MALLOC_CONF=setting)
    assert resident > 200 * MIB


def test_the_users_threshold_for_large_blocks_wins():
    resident, _ = fill_and_free(4, 1, 32 * MIB, MALLOC_CONF="oversize_threshold:8388608")
    assert resident < 16 * MIB


def test_a_program_that_links_jemalloc_keeps_its_ways():
    resident, _ = fill_and_free(1, *SPIKE, "-Wl,--no-as-needed", "-ljemalloc")
    assert resident > 200 * MIB
