// Measures the leak verdicts on the kinds of program in more_programs.h, and prints the
// figures of docs/internals/leaks.md. Over all kinds together, in each view, at least 60% of leaks
// must be found, at most 2% of them called steady, and at most 2% of the innocent accused.
//
//     test_leak_rates [PROGRAMS_OF_A_KIND]
#include "tests/unit/leak_trials.h"
#include "tests/unit/more_programs.h"

#include <stdio.h>

static uint64_t programs_of_a_kind = 100;

struct kind {
    const char *name;
    void (*simulate)(struct simulation *);
};

#define KIND(function) \
    { #function, function }

static const struct kind LEAKS[] = {
    KIND(traffic_keeps_rising),
    KIND(traffic_tails_off),
    KIND(office_hours),
    KIND(error_storms),
    KIND(reload_keeps_old_copy),
    KIND(large_images_are_lost),
    KIND(some_sessions_never_close),
    KIND(most_sessions_never_close),
    KIND(index_gains_after_loading),
    KIND(pace_jumps_at_a_release),
    KIND(hash_table_only_grows),
    KIND(sweeps_miss_some),
    KIND(consumer_falls_behind),
    KIND(logs_of_tenants),
};

static const struct kind INNOCENTS[] = {
    KIND(cache_of_skewed_keys),
    KIND(sessions_of_lognormal_length),
    KIND(connections_with_heavy_tail),
    KIND(entries_with_two_expiries),
    KIND(memo_of_few_keys),
    KIND(modules_load_lazily),
    KIND(index_is_rebuilt),
    KIND(cache_drops_half_when_full),
    KIND(jobs_of_random_length),
    KIND(queue_keeps_up),
    KIND(work_follows_rising_traffic),
    KIND(buffers_of_connections),
    KIND(write_buffer_is_flushed),
    KIND(cache_is_enlarged_once),
};

static const enum view VIEWS[] = {ONE_DUMP, SERIES, WINDOW};

struct percentages {
    double of[COUNT_OF(VIEWS)][VERDICT_STEADY + 1];
};

static void print_line(const char *name, const struct percentages *shares) {
    printf("%-30s", name);
    for (size_t view = 0; view < COUNT_OF(VIEWS); view++)
        printf("   %5.1f %5.1f %5.1f", shares->of[view][VERDICT_LEAK],
               shares->of[view][VERDICT_UNCLEAR], shares->of[view][VERDICT_STEADY]);
    printf("\n");
}

static struct percentages measure_kind(const struct kind *kind, uint64_t seeds, double fewest,
                                       double most) {
    struct percentages shares = {0};
    for (uint64_t i = 0; i < programs_of_a_kind; i++) {
        for (size_t view = 0; view < COUNT_OF(VIEWS); view++) {
            struct simulation sim = {.seed = seeds << 32 | i};
            sim.samples = log_uniform(&sim, fewest, most);
            sim.start_up = log_uniform(&sim, 0.001, 0.15);
            plan_dumps(&sim, 2, VIEWS[view] == WINDOW);
            kind->simulate(&sim);
            shares.of[view][judged(&sim, VIEWS[view]).verdict] +=
                100.0 / (double)programs_of_a_kind;
            free(sim.objects.items);
        }
    }
    return shares;
}

// Each program holds between `fewest` and `most` samples, evenly on a logarithmic scale.
static struct percentages measure_kinds(const struct kind *kinds, size_t count, double fewest,
                                        double most) {
    struct percentages mean = {0};
    printf("%-32s %-19s %-19s %s\n", "% leak / unclear / steady", "one dump", "series", "window");
    for (size_t i = 0; i < count; i++) {
        struct percentages shares = measure_kind(&kinds[i], i + 1, fewest, most);
        print_line(kinds[i].name, &shares);
        for (size_t view = 0; view < COUNT_OF(VIEWS); view++)
            for (int verdict = 0; verdict <= VERDICT_STEADY; verdict++)
                mean.of[view][verdict] += shares.of[view][verdict] / (double)count;
    }
    print_line("all", &mean);
    return mean;
}

TEST(most_leaks_are_found_and_few_are_cleared) {
    struct percentages shares = measure_kinds(LEAKS, COUNT_OF(LEAKS), 20, 200);
    for (size_t view = 0; view < COUNT_OF(VIEWS); view++) {
        assert_true(shares.of[view][VERDICT_LEAK] >= 60);
        assert_true(shares.of[view][VERDICT_STEADY] <= 2);
    }
}

TEST(leaks_of_few_samples_are_not_cleared) {
    struct percentages shares = measure_kinds(LEAKS, COUNT_OF(LEAKS), 1, 20);
    for (size_t view = 0; view < COUNT_OF(VIEWS); view++)
        assert_true(shares.of[view][VERDICT_STEADY] <= 2);
}

TEST(few_of_the_innocent_are_accused) {
    struct percentages shares = measure_kinds(INNOCENTS, COUNT_OF(INNOCENTS), 5, 200);
    for (size_t view = 0; view < COUNT_OF(VIEWS); view++)
        assert_true(shares.of[view][VERDICT_LEAK] <= 2);
}

int main(int argc, char **argv) {
    if (argc > 1 && !parse_count(argv[1], &programs_of_a_kind))
        return 2;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(most_leaks_are_found_and_few_are_cleared),
        cmocka_unit_test(leaks_of_few_samples_are_not_cleared),
        cmocka_unit_test(few_of_the_innocent_are_accused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
