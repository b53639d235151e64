"""The estimates of the real library, against programs whose totals are known."""
import statistics

import pytest

from pprof_file import Profile
from support import KIB, MIB, build_host, dumps_in, profiled, run

# Enough for each mean to have a standard error of 0.25% or less over the seeds, so that 1% is
# four of them. The mixed site's objects are mostly its 16-byte ones, which are rarely picked.
SEEDS = 20
SIZES = [16, 4 * KIB, 64 * KIB, 512 * KIB, 8 * MIB]
SITES = ["size_16", "size_4k", "size_64k", "size_512k", "size_8m", "size_mixed"]


def estimates(seed, rate, counts):
    run(build_host("known_sizes.c"), *counts,
        env=profiled(seed=seed, rate=rate, at_exit=1, out="dump.pb.gz")
        | {"MALLOC_CONF": "oversize_threshold:0"})
    return Profile("dump.pb.gz")


@pytest.mark.parametrize("rate, counts", [
    ("512K", [0, 1_200_000, 80_000, 10_000, 100, 0]),
    # The same 16-byte sites at 512K would take 5,000 million calls; test_interval.c has those.
    ("4K", [2_500_000, 8_000, 100, 100, 100, 500_000]),
])
def test_mean_estimates_are_within_one_percent(rate, counts):
    profiles = [estimates(seed, rate, counts) for seed in range(SEEDS)]
    for site, count, size in zip(SITES, counts, [*SIZES, statistics.mean(SIZES)]):
        for kind, truth in (("alloc_objects", count), ("alloc_space", count * size)):
            mean = statistics.mean(profile.total(kind, leaf=site) for profile in profiles)
            assert mean == pytest.approx(truth, rel=0.01), (site, kind)


def test_a_seed_repeats_the_sampling():
    def total(seed):
        return estimates(seed, "512K", [1_000_000, 100_000]).total("alloc_space")
    assert total(7) == total(7) != total(8)


def test_a_threads_first_allocation_is_not_favoured():
    run(build_host("sampling_streams.c"), "threads", env=profiled(rate="32K", seed=1, at_exit=1))
    # p is 0.39, so one standard error is 68 objects. Always picking it would give 7,600.
    estimate = Profile(*dumps_in()).total("alloc_objects", leaf="first_allocation")
    assert estimate == pytest.approx(3000, abs=350)


def test_each_child_draws_its_own_stream():
    run(build_host("sampling_streams.c"), "children", env=profiled(rate="64K", seed=1))
    profiles = [Profile(path) for path in dumps_in()]
    picked = {frozenset(sample.labels.get("bytes") for sample in profile.samples)
              for profile in profiles}
    assert len(picked) == len({profile.facts["run"] for profile in profiles}) == 4


def test_the_rate_goes_to_zero_and_back():
    run(build_host("changing_rate.c"), "off_and_on", env=profiled(rate=1))
    before, after = Profile("before.pb.gz"), Profile("after.pb.gz")
    for site in ("while_exact", "exact_again", "other_thread_following"):
        assert after.total(leaf=site) == 100_000, site
    assert after.total("alloc_space", leaf="while_off") == 0
    assert not before.warnings and "unsampled" not in before.facts
    assert "rate 0" in after.warnings[0] and "unsampled" in after.facts


def test_changing_the_rate_adds_no_bias():
    run(build_host("changing_rate.c"), "flipping", env=profiled())
    profile = Profile("after.pb.gz")
    # Even at the coarsest rate throughout, one standard error would be 0.36% of the bytes and
    # 0.55% of the objects.
    site = "under_changing_rate"
    assert profile.total("alloc_space", leaf=site) == pytest.approx(16e10, rel=0.02)
    assert profile.total("alloc_objects", leaf=site) == pytest.approx(2e7, rel=0.03)
    assert int(profile.facts["finest_rate"]) == 4 * KIB
    assert int(profile.facts["coarsest_rate"]) == 2 * MIB
