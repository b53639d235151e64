// The estimator alone, which lets even 16-byte objects be tried at the default rate: a gap is
// skipped in one step, with no call for each object.
#include "dump/profile/array.h"
#include "sampler/heap/interval.h"
#include "tests/unit/unit.h"

enum { RATE = 512 << 10, SEEDS = 400 };

struct totals {
    double bytes, objects, bytes_variance, objects_variance;
};

struct batch {
    uint64_t size, count;
};

// Each seed takes about 1,000 samples of each batch.
enum { ROUNDS = 1000 };
static const struct batch BATCHES[] = {
    {16, 32768}, {4 << 10, 128}, {64 << 10, 8}, {512 << 10, 2}, {8 << 20, 1},
};

// Allocates the batches in turn, again and again, and picks by the rule of sampler.c.
static struct totals estimate(const struct batch *batches, size_t count, uint64_t seed) {
    struct totals totals = {0};
    uint64_t gap = interval_draw(RATE, &seed);
    for (size_t turn = 0; turn < ROUNDS * count; turn++) {
        uint64_t size = batches[turn % count].size, left = batches[turn % count].count;
        while (left * size >= gap) {
            left -= (gap - 1) / size + 1;
            struct weight weight;
            interval_weigh(size, RATE, &seed, &weight);
            totals.bytes += (double)weight.bytes;
            totals.objects += weight.objects;
            totals.bytes_variance += weight.bytes_variance;
            totals.objects_variance += weight.objects_variance;
            gap = interval_draw(RATE, &seed);
        }
        gap -= left * size;
    }
    return totals;
}

static void assert_near(double value, double truth, double share) {
    if (fabs(value - truth) > share * truth)
        fail_msg("%g is not within %g%% of %g", value, 100 * share, truth);
}

// Also checks the variances that the samples claim, against the spread between the seeds. With
// 400 of those, that spread is itself known to 7%.
static void check_site(const struct batch *batches, size_t count) {
    struct totals truth = {0}, mean = {0}, spread = {0};
    for (size_t i = 0; i < count; i++) {
        truth.objects += (double)(ROUNDS * batches[i].count);
        truth.bytes += (double)(ROUNDS * batches[i].count * batches[i].size);
    }
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct totals each = estimate(batches, count, test_random(&(uint64_t){seed}));
        mean.bytes += each.bytes / SEEDS;
        mean.objects += each.objects / SEEDS;
        mean.bytes_variance += each.bytes_variance / SEEDS;
        mean.objects_variance += each.objects_variance / SEEDS;
        spread.bytes += pow(each.bytes - truth.bytes, 2) / SEEDS;
        spread.objects += pow(each.objects - truth.objects, 2) / SEEDS;
    }
    assert_near(mean.bytes, truth.bytes, 0.01);
    assert_near(mean.objects, truth.objects, 0.01);
    if (batches[0].size <= RATE) {
        assert_near(mean.bytes_variance, spread.bytes, 0.3);
        assert_near(mean.objects_variance, spread.objects, 0.3);
    }
}

TEST(each_size_is_estimated_without_bias) {
    for (size_t i = 0; i < COUNT_OF(BATCHES); i++)
        check_site(&BATCHES[i], 1);
}

TEST(a_site_that_mixes_them_is_too) {
    check_site(BATCHES, COUNT_OF(BATCHES));
}

TEST(gaps_are_exponential) {
    enum { DRAWS = 1000000 };
    uint64_t seed = 1;
    double beyond[4] = {0};
    for (int draw = 0; draw < DRAWS; draw++) {
        uint64_t gap = interval_draw(RATE, &seed);
        for (int rates = 1; rates <= 4; rates++)
            beyond[rates - 1] += gap > (uint64_t)rates * RATE;
    }
    for (int rates = 1; rates <= 4; rates++)
        assert_near(beyond[rates - 1] / DRAWS, exp(-rates), 0.03);
}

TEST(the_ends_of_the_range_are_exact) {
    uint64_t seed = 1;
    assert_int_equal(interval_draw(1, &seed), 0);
    assert_int_equal(interval_draw(0, &seed), UINT64_MAX);
    const uint64_t sizes_and_rates[][2] = {{0, 1}, {1, 1}, {12345, 1}, {UINT64_C(1) << 40, RATE}};
    for (size_t i = 0; i < 4; i++) {
        struct weight weight;
        interval_weigh(sizes_and_rates[i][0], sizes_and_rates[i][1], &seed, &weight);
        assert_int_equal(weight.bytes, sizes_and_rates[i][0]);
        assert_int_equal(weight.objects, 1);
        assert_true(weight.bytes_variance == 0 && weight.objects_variance == 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_size_is_estimated_without_bias),
        cmocka_unit_test(a_site_that_mixes_them_is_too),
        cmocka_unit_test(gaps_are_exponential),
        cmocka_unit_test(the_ends_of_the_range_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
