// Intervals and significance, against a simulated sampler whose truth is known.
#include "dump/base/units.h"
#include "dump/profile/heap_profile.h"
#include "dump/profile/variance.h"
#include "tests/unit/unit.h"
#include "tools/analysis/stats/comparison.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define RATE (512.0 * KIB)

enum { RUNS = 1000, COVERAGE_RUNS = 4000, MANY_SITES = 200 };

// So many objects of one size.
struct population {
    double size, count;
};

struct pick {
    struct profile_value objects, bytes;
};

static uint64_t seed;
static int64_t next_born;

static double uniform(void) {
    return ((double)(test_random(&seed) >> 11) + 0.5) * 0x1p-53;
}

static struct profile *new_dump(const char *run, double rate) {
    struct profile *profile = profile_new();
    profile_add_type(profile, "alloc_objects", "count");
    profile_add_type(profile, "alloc_space", "bytes");
    profile_add_type(profile, "inuse_objects", "count");
    profile_add_type(profile, "inuse_space", "bytes");
    profile->period_type.unit = profile_intern(profile, "bytes");
    profile->period = (int64_t)rate;
    profile->time_ns = ++next_born;
    profile_add_fact(profile, FACT_RUN, "%s", run);
    profile_add_fact(profile, FACT_UPTIME, "%d", 1);
    return profile;
}

static struct profile_span stack_of(struct profile *profile, int site) {
    char name[32];
    snprintf(name, sizeof name, "site%d", site);
    struct profile_function function = {.name = profile_intern(profile, name)};
    struct profile_line line = {.function = profile_add_function(profile, function)};
    uint32_t location = profile_add_location(
        profile, (struct profile_location){1, PROFILE_NONE, profile_add_lines(profile, &line, 1)});
    return profile_add_frames(profile, &location, 1);
}

// Passes over the objects that are not picked. False when none is left.
static bool next_pick(struct population *left, double rate, struct pick *pick) {
    left->count -= ceil(-log(uniform()) * rate / left->size);
    double chance = -expm1(-left->size / rate);
    double bytes = round(left->size / chance), objects = floor(1 / chance + uniform());
    *pick = (struct pick){{(int64_t)objects, variance_of_draw(objects, 1)},
                          {(int64_t)bytes, variance_of_draw(bytes, left->size)}};
    return left->count >= 0;
}

// Adds live samples to one dump, or, if `later` is not NULL, the same ones to two.
static void hold(struct profile *dump, struct profile *later, int site, struct population objects) {
    struct profile *dumps[] = {dump, later};
    struct profile_span stacks[] = {stack_of(dump, site), stack_of(later ? later : dump, site)};
    for (struct pick pick; next_pick(&objects, (double)dump->period, &pick);) {
        struct profile_value values[HEAP_TYPE_COUNT] = {{0}, {0}, pick.objects, pick.bytes};
        next_born++;
        for (int i = 0; i < 2 && dumps[i]; i++) {
            struct profile_label born = {profile_intern(dumps[i], LABEL_BORN), .number = next_born};
            struct profile_sample sample = {stacks[i], profile_add_labels(dumps[i], &born, 1)};
            profile_add_sample(dumps[i], sample, values);
        }
    }
}

// Adds to a site's allocated totals.
static void allocate(struct profile_value *values, struct population objects) {
    for (struct pick pick; next_pick(&objects, RATE, &pick);) {
        values[HEAP_ALLOC_OBJECTS].amount += pick.objects.amount;
        values[HEAP_ALLOC_OBJECTS].variance += pick.objects.variance;
        values[HEAP_ALLOC_SPACE].amount += pick.bytes.amount;
        values[HEAP_ALLOC_SPACE].variance += pick.bytes.variance;
    }
}

static struct population for_samples(double size, double samples) {
    return (struct population){size, fmax(1, round(samples / -expm1(-size / RATE)))};
}

static bool holds(struct interval interval, double truth) {
    return interval.low <= truth && truth <= interval.high;
}

// The share of runs in which the interval of a site's total holds the truth. With `only_if_seen`,
// of the runs in which the site has a row at all.
static double coverage(const struct population parts[2], enum heap_type type, bool only_if_seen) {
    struct profile *dump = new_dump("a", RATE);
    struct measure measure = measure_of(dump, type);
    double truth = 0, held = 0, runs = 0;
    for (int i = 0; i < 2; i++)
        truth += parts[i].count * (measure.is_bytes ? parts[i].size : 1);
    while (runs < COVERAGE_RUNS) {
        dump->samples.count = dump->values.count = 0;
        for (int i = 0; i < 2 && parts[i].count > 0; i++) {
            struct profile_value values[HEAP_TYPE_COUNT] = {0};
            allocate(values, parts[i]);
            profile_add_sample(dump, (struct profile_sample){0}, values);
        }
        struct estimate total = estimate_total(&measure);
        if (only_if_seen && total.amount == 0)
            continue;
        runs++;
        held += holds(estimate_interval(&total, &measure), truth);
    }
    profile_free(dump);
    return held / runs;
}

static void assert_share(double share, double low, double high, struct population where) {
    if (share < low || share > high)
        fail_msg("%.3f is not within %.2f to %.2f, for %.0f objects of %.0f bytes", share, low,
                 high, where.count, where.size);
}

TEST(intervals_are_neither_narrow_nor_wide_with_30_small_samples) {
    seed = 1;
    const double sizes[] = {16, 4096, RATE / 10}, counts[] = {30, 45, 150};
    for (size_t i = 0; i < COUNT_OF(sizes) * COUNT_OF(counts); i++) {
        struct population parts[2] = {for_samples(sizes[i % 3], counts[i / 3])};
        assert_share(coverage(parts, HEAP_ALLOC_SPACE, false), 0.93, 0.97, parts[0]);
        assert_share(coverage(parts, HEAP_ALLOC_OBJECTS, false), 0.93, 0.97, parts[0]);
    }
}

TEST(intervals_hold_with_few_samples_and_with_large_objects) {
    seed = 2;
    const double sizes[] = {64, RATE / 8, RATE, 2 * RATE, 4 * RATE};
    const double counts[] = {0.3, 0.6, 1, 2, 3, 5, 8, 13, 20};
    for (size_t i = 0; i < COUNT_OF(sizes) * COUNT_OF(counts); i++) {
        struct population parts[2] = {for_samples(sizes[i % 5], counts[i / 5])};
        assert_share(coverage(parts, HEAP_ALLOC_SPACE, true), 0.93, 1, parts[0]);
        assert_share(coverage(parts, HEAP_ALLOC_OBJECTS, true), 0.93, 1, parts[0]);
    }
}

TEST(intervals_hold_for_mixed_sizes_and_rare_misses) {
    seed = 3;
    const struct population cases[][2] = {
        {{8 * RATE, 300}},
        {{6 * RATE, 40}},
        {{16 * RATE, 1}, for_samples(64, 1)},
        {{16 * RATE, 1}, for_samples(64, 2.5)},
        {{3 * RATE, 10}, for_samples(64, 3)},
        {{RATE, 20}, for_samples(4096, 40)},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_share(coverage(cases[i], HEAP_ALLOC_SPACE, false), 0.93, 1, cases[i][0]);
}

// Frees both dumps.
static struct comparison compare(struct profile *before, struct profile *after,
                                 enum heap_type type) {
    struct measure measures[] = {measure_of(before, type), measure_of(after, type)};
    struct comparison comparison;
    compare_profiles(&measures[0], &measures[1], &(struct naming){0}, &comparison);
    profile_free(before);
    profile_free(after);
    return comparison;
}

// One site, at which `gone` samples' worth is freed between the dumps and `come` allocated.
static struct change turn_over(double gone, double come, double rate) {
    struct profile *before = new_dump("a", rate), *after = new_dump("a", rate);
    hold(before, NULL, 0, (struct population){1024, round(gone * RATE / 1024)});
    hold(after, NULL, 0, (struct population){1024, round(come * RATE / 1024)});
    struct comparison comparison = compare(before, after, HEAP_INUSE_SPACE);
    struct change change = comparison.rows.count ? comparison.rows.items[0] : comparison.total;
    comparison_end(&comparison);
    return change;
}

TEST(intervals_of_changes_hold) {
    seed = 4;
    const double cases[][2] = {{0, 2}, {3, 0}, {3, 3}, {1, 8}, {0, 40}, {30, 30}, {60, 35}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double gone = cases[i][0], come = cases[i][1], held = 0;
        for (int run = 0; run < 2 * RUNS; run++)
            held += holds(turn_over(gone, come, RATE).interval, (come - gone) * RATE);
        assert_share(held / (2 * RUNS), 0.93, come >= 30 ? 0.97 : 1,
                     (struct population){1024, come * RATE / 1024});
    }
}

TEST(two_runs_of_one_program_rarely_differ) {
    seed = 5;
    const double sizes[] = {32, 1000, 40000, RATE, 3 * RATE}, counts[] = {0.5, 3, 12, 60};
    int alarms = 0, plain_alarms = 0;
    for (int run = 0; run < RUNS; run++) {
        struct profile *dumps[] = {new_dump("a", RATE), new_dump("b", RATE)};
        for (int i = 0; i < 2 * MANY_SITES; i++) {
            int site = i / 2;
            struct profile_value values[HEAP_TYPE_COUNT] = {0};
            allocate(values, for_samples(sizes[site % 5], counts[site % 4]));
            struct profile_sample sample = {.frames = stack_of(dumps[i % 2], site)};
            profile_add_sample(dumps[i % 2], sample, values);
        }
        struct comparison comparison = compare(dumps[0], dumps[1], HEAP_ALLOC_SPACE);
        assert_false(comparison.is_paired);
        alarms += comparison.rows.items[0].is_significant;
        bool has_plain_alarm = false;
        ARRAY_EACH (row, comparison.rows)
            has_plain_alarm |= !holds(row->interval, 0);
        plain_alarms += has_plain_alarm;
        comparison_end(&comparison);
    }
    assert_in_range(alarms, 0, RUNS / 20);
    assert_in_range(plain_alarms, RUNS / 2, RUNS); // what the allowance for many rows prevents
}

// Many sites have no sample on one side. Each pair of rates is tried both ways round.
TEST(two_runs_rarely_differ_in_any_type_or_at_any_two_rates) {
    enum { DIFFS = 100, SITES = 60 };
    seed = 9;
    const double sizes[] = {1500, 40000, RATE}, counts[] = {0.5, 3, 8, 20};
    const double other_rates[] = {RATE, RATE / 8};
    for (int trial = 0; trial < 4; trial++) {
        int alarms = 0;
        for (int run = 0; run < DIFFS; run++) {
            struct profile *dumps[] = {new_dump("a", RATE), new_dump("b", other_rates[trial / 2])};
            for (int i = 0; i < 2 * SITES; i++)
                hold(dumps[i % 2], NULL, i / 2, for_samples(sizes[i / 2 % 3], counts[i / 2 % 4]));
            struct comparison comparison =
                compare(dumps[run % 2], dumps[!(run % 2)],
                        trial % 2 ? HEAP_INUSE_SPACE : HEAP_INUSE_OBJECTS);
            alarms += comparison.rows.items[0].is_significant;
            comparison_end(&comparison);
        }
        assert_in_range(alarms, 0, DIFFS / 20);
    }
}

TEST(objects_that_left_no_sample_have_not_gone_since_an_exact_dump) {
    struct profile *before = new_dump("a", 1), *after = new_dump("b", RATE);
    hold(before, NULL, 0, (struct population){100, 1000});
    struct comparison comparison = compare(before, after, HEAP_INUSE_OBJECTS);
    assert_false(comparison.rows.items[0].is_significant);
    comparison_end(&comparison);
}

TEST(pairing_shows_a_small_leak_beside_a_large_heap) {
    seed = 6;
    int found[2] = {0};
    for (int run = 0; run < 100; run++) {
        bool is_one_run = run % 2;
        struct profile *before = new_dump("a", RATE);
        struct profile *after = new_dump(is_one_run ? "a" : "b", RATE);
        hold(before, after, 0, (struct population){1024, MIB});
        hold(after, NULL, 0, (struct population){1024, 20 * KIB});
        for (int site = 1; site < MANY_SITES; site++)
            hold(before, after, site, for_samples(256, 3));
        struct comparison comparison = compare(before, after, HEAP_INUSE_SPACE);
        assert_int_equal(comparison.is_paired, is_one_run);
        assert_string_equal(comparison.rows.items[0].name, "site0");
        found[is_one_run] += comparison.rows.items[0].is_significant;
        comparison_end(&comparison);
    }
    assert_int_equal(found[false], 0);
    assert_int_equal(found[true], 50);
}

TEST(allocated_totals_of_one_run_differ_only_by_the_new_samples) {
    seed = 7;
    const struct population earlier = for_samples(512, 400), later = for_samples(512, 40);
    double held = 0;
    for (int run = 0; run < RUNS; run++) {
        struct profile *before = new_dump("a", RATE), *after = new_dump("a", RATE);
        struct profile_value values[HEAP_TYPE_COUNT] = {0};
        allocate(values, earlier);
        profile_add_sample(before, (struct profile_sample){.frames = stack_of(before, 0)}, values);
        allocate(values, later);
        profile_add_sample(after, (struct profile_sample){.frames = stack_of(after, 0)}, values);
        struct comparison comparison = compare(before, after, HEAP_ALLOC_SPACE);
        held += holds(comparison.rows.items[0].interval, later.size * later.count);
        comparison_end(&comparison);
    }
    assert_share(held / RUNS, 0.93, 0.98, later);
}

TEST(the_detectable_change_is_detected_four_times_in_five) {
    seed = 8;
    const double turnover = 40, rates[] = {RATE, RATE * FINER_RATE_FACTOR};
    double claimed[2] = {0};
    for (int run = 0; run < 100; run++) {
        struct change change = turn_over(turnover, turnover, RATE);
        claimed[0] += change.detectable / 100;
        claimed[1] += change.detectable_if_finer / 100;
    }
    assert_true(claimed[1] < claimed[0] / 4);
    for (int i = 0; i < 2; i++) {
        int found = 0;
        for (int run = 0; run < 200; run++)
            found += turn_over(turnover, turnover + claimed[i] / RATE, rates[i]).is_significant;
        assert_in_range(found, 130, 180);
    }
}

TEST(exact_profiles_have_no_noise) {
    struct profile *before = new_dump("a", 1), *after = new_dump("b", 1);
    hold(before, NULL, 0, (struct population){100, 10});
    hold(after, NULL, 0, (struct population){100, 11});
    struct comparison comparison = compare(before, after, HEAP_INUSE_SPACE);
    struct change row = comparison.rows.items[0];
    assert_true(row.is_significant && row.interval.low == 100 && row.interval.high == 100);
    comparison_end(&comparison);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(intervals_are_neither_narrow_nor_wide_with_30_small_samples),
        cmocka_unit_test(intervals_hold_with_few_samples_and_with_large_objects),
        cmocka_unit_test(intervals_hold_for_mixed_sizes_and_rare_misses),
        cmocka_unit_test(intervals_of_changes_hold),
        cmocka_unit_test(two_runs_of_one_program_rarely_differ),
        cmocka_unit_test(two_runs_rarely_differ_in_any_type_or_at_any_two_rates),
        cmocka_unit_test(objects_that_left_no_sample_have_not_gone_since_an_exact_dump),
        cmocka_unit_test(pairing_shows_a_small_leak_beside_a_large_heap),
        cmocka_unit_test(allocated_totals_of_one_run_differ_only_by_the_new_samples),
        cmocka_unit_test(the_detectable_change_is_detected_four_times_in_five),
        cmocka_unit_test(exact_profiles_have_no_noise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
