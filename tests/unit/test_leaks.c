// Holds the leak verdicts to their promises on the simulated programs that the rules were made for.
// Each kind by itself must be found 95% of the time if it leaks, and be called steady at most 1% of
// the time. If it does not leak, it may be accused 1% of the time. The manual's figures come from
// other kinds, in test_leak_rates.c.
//
//     test_leaks [SET_OF_SEEDS [PROGRAMS_OF_A_KIND]]
#include "tests/unit/leak_trials.h"
#include "tests/unit/simulated_programs.h"

#include <stdio.h>
#include <string.h>

static uint64_t seed_set, programs_of_a_kind = 1000;

// clang-format off
static const struct kind {
    const char *name;
    void (*simulate)(struct simulation *);
    bool leaks;
    enum view found_from; // the least that shows it to leak; VIEW_COUNT if it need not be found
} KINDS[] = {
    {"leak", plain_leak, true, ONE_DUMP},
    {"leak amid churn on one stack", leak_amid_churn, true, ONE_DUMP},
    {"leak in bursts", leak_in_bursts, true, ONE_DUMP},
    {"leak under changing load", leak_under_changing_load, true, ONE_DUMP},
    {"leak that begins late", late_leak, true, ONE_DUMP},
    {"leak, then idle", leak_then_idle, true, ONE_DUMP},
    {"leak over eight stacks", leak_on_many_stacks, true, ONE_DUMP},
    {"leak beside a large cache", leak_beside_cache, true, ONE_DUMP},
    {"leak with a rate change", leak_with_rate_change, true, ONE_DUMP},
    {"buffer that creeps", creeping_buffer, true, SERIES},
    {"buffer that doubles", doubling_buffer, true, SERIES},
    {"start-up table", table, false, ONE_DUMP},
    {"table loaded later", table_loaded_later, false, ONE_DUMP},
    {"first-in-first-out cache", fifo_cache, false, ONE_DUMP},
    {"random cache", random_cache, false, ONE_DUMP},
    {"random cache, then idle", cache_then_idle, false, ONE_DUMP},
    {"random cache with a rate change", cache_with_rate_change, false, ONE_DUMP},
    {"random cache over eight stacks", caches_on_many_stacks, false, ONE_DUMP},
    {"table and cache on one stack", table_and_cache, false, ONE_DUMP},
    {"cache that fills slowly", slow_cache, false, ONE_DUMP},
    {"pool", pool, false, ONE_DUMP},
    {"churn", churn, false, ONE_DUMP},
    {"churn under swinging load", swinging_churn, false, ONE_DUMP},
    {"batches", batches, false, ONE_DUMP},
    {"one object of any size", one_object_of_any_size, false, ONE_DUMP},
    {"scratch buffer", scratch_buffer, false, ONE_DUMP},
    {"slow sawtooth", slow_sawtooth, false, ONE_DUMP},
    {"slow sawtooth on a table", sawtooth_on_table, false, ONE_DUMP},
    {"cache of few turnovers", cache_of_few_turnovers, false, ONE_DUMP},
    {"sessions under a slow tide", sessions_under_tide, false, ONE_DUMP},
    {"leak of a few samples", tiny_leak, true, VIEW_COUNT},
    {"few samples amid churn", tiny_leak_amid_churn, true, VIEW_COUNT},
    {"batch that loses a seventh", batch_that_loses_a_seventh, true, VIEW_COUNT},
    {"many buffers that grow", many_growing_buffers, true, VIEW_COUNT},
    {"late leak amid churn", late_leak_amid_churn, true, VIEW_COUNT},
};
// clang-format on

// Leaks have 20 to 200 samples, mostly near the low end. Others have 2 to 200.
static struct simulation simulated(const struct kind *kind, uint64_t seed, bool is_window) {
    struct simulation sim = {.seed = seed};
    sim.samples =
        kind->leaks ? 20 * pow(10, pow(uniform(&sim, 0, 1), 3)) : log_uniform(&sim, 2, 200);
    sim.start_up = log_uniform(&sim, 0.001, 0.15);
    plan_dumps(&sim, kind->found_from == ONE_DUMP ? 2 : 4, is_window);
    kind->simulate(&sim);
    return sim;
}

static bool keeps_promise(const struct kind *kind, enum view view, const double *shares) {
    if (!kind->leaks)
        return shares[VERDICT_LEAK] <= 1;
    bool must_be_found = view == SERIES ? kind->found_from <= SERIES
                                        : view != FOREIGN_SERIES && kind->found_from == ONE_DUMP;
    return shares[VERDICT_STEADY] <= 1 && (!must_be_found || shares[VERDICT_LEAK] >= 95);
}

TEST(finds_leaks_and_accuses_few_others) {
    int broken_promises = 0;
    printf("%-32s %-20s %-20s %-20s %s\n", "% leak / unclear / steady", "one dump", "series",
           "other tools", "window");
    for (const struct kind *kind = KINDS; kind < KINDS + COUNT_OF(KINDS); kind++) {
        double shares[VIEW_COUNT][VERDICT_STEADY + 1] = {0};
        for (uint64_t i = 0; i < programs_of_a_kind; i++) {
            uint64_t seed = seed_set << 40 | (uint64_t)(kind - KINDS) << 32 | i;
            struct simulation sims[] = {simulated(kind, seed, false), simulated(kind, seed, true)};
            for (int view = 0; view < VIEW_COUNT; view++)
                shares[view][judged(&sims[view == WINDOW], view).verdict]++;
            free(sims[0].objects.items);
            free(sims[1].objects.items);
        }
        printf("%-32s", kind->name);
        for (int view = 0; view < VIEW_COUNT; view++) {
            for (int verdict = 0; verdict <= VERDICT_STEADY; verdict++)
                printf(" %5.1f", shares[view][verdict] *= 100.0 / (double)programs_of_a_kind);
            bool is_kept = keeps_promise(kind, view, shares[view]);
            broken_promises += !is_kept;
            printf(is_kept ? "   " : " ! ");
        }
        printf("\n");
    }
    assert_int_equal(broken_promises, 0);
}

static struct simulation with_dumps(double samples, int dump_count) {
    struct simulation sim = {
        .seed = 1, .samples = samples, .start_up = 0.01, .dump_count = dump_count};
    for (int i = 0; i < dump_count; i++)
        sim.dumps[i] = (i + 1.0) / dump_count;
    return sim;
}

// With 10,000 samples the standard error is a little over 1%.
TEST(measures_the_growth_of_a_leak_alone) {
    struct simulation sim = with_dumps(10000, 6);
    plain_leak(&sim);
    table(&sim);
    fifo_cache(&sim);
    for (int view = 0; view <= FOREIGN_SERIES; view++) {
        struct leak_row row = judged(&sim, view);
        assert_int_equal(row.verdict, VERDICT_LEAK);
        assert_in_range(row.bytes_per_hour / SIMULATED_RATE, 9400, 10800);
    }
    free(sim.objects.items);
}

TEST(large_samples_make_no_leak_of_a_slight_unevenness) {
    for (const struct kind *kind = KINDS; kind < KINDS + COUNT_OF(KINDS); kind++) {
        struct simulation sim = with_dumps(5000, 4);
        kind->simulate(&sim);
        for (int view = kind->found_from; view <= SERIES; view++)
            if ((judged(&sim, view).verdict == VERDICT_LEAK) != kind->leaks)
                fail_msg("%s, in view %d", kind->name, view);
        free(sim.objects.items);
    }
}

TEST(a_series_clears_a_full_cache_of_long_lived_entries) {
    struct simulation sim = with_dumps(500, 0);
    add_stream(&sim, 0, 1, 500 / 0.75, fixed, 0.75);
    struct leak_study *one = leak_study_new(), *three = leak_study_new();
    add_dump(one, &sim, 1, "a");
    struct leak_row row = finished(one);
    assert_int_equal(row.verdict, VERDICT_LEAK);
    assert_non_null(strstr(row.reason, "or whose entries live that long"));
    add_dump(three, &sim, 1, "a"); // in any order
    add_dump(three, &sim, 0.6, "a");
    add_dump(three, &sim, 0.8, "a");
    assert_int_equal(finished(three).verdict, VERDICT_STEADY);
    free(sim.objects.items);
}

TEST(a_series_finds_a_backlog_and_a_leak_that_has_only_just_begun) {
    struct simulation backlog = with_dumps(0, 12), recent = with_dumps(100, 16);
    add_stream(&backlog, 0, 1, 50000, fixed, 0);
    ARRAY_EACH (object, backlog.objects)
        object->freed = object->born * 1.05;
    add_leak(&recent, 0.82, 1);
    add_in_flight(&recent, 5, 1);
    assert_int_not_equal(judged(&backlog, ONE_DUMP).verdict, VERDICT_LEAK);
    assert_int_equal(judged(&backlog, SERIES).verdict, VERDICT_LEAK);
    assert_int_not_equal(judged(&recent, ONE_DUMP).verdict, VERDICT_LEAK);
    assert_int_equal(judged(&recent, SERIES).verdict, VERDICT_LEAK);
    free(backlog.objects.items);
    free(recent.objects.items);
}

TEST(work_before_a_long_idle_spell_is_unclear) {
    struct simulation sim = with_dumps(200, 4);
    add_leak(&sim, 0, 0.35);
    struct leak_row row = judged(&sim, ONE_DUMP);
    assert_int_equal(row.verdict, VERDICT_UNCLEAR);
    assert_non_null(strstr(row.reason, "fell idle"));
    free(sim.objects.items);
}

TEST(tables_of_three_sizes_in_three_runs_are_no_trend) {
    struct leak_study *study = leak_study_new();
    for (int run = 1; run <= 3; run++) {
        struct simulation sim = with_dumps(500 * run, 1);
        table(&sim);
        add_dump(study, &sim, run / 3.0, (char[]){'0' + run, 0});
        free(sim.objects.items);
    }
    struct leak_row row = finished(study);
    assert_int_equal(row.verdict, VERDICT_STEADY);
    assert_non_null(strstr(row.reason, "3 of 3 processes"));
}

TEST(many_workers_bring_no_more_false_alarms) {
    int accused = 0;
    for (int service = 0; service < 300; service++) {
        struct leak_study *study = leak_study_new();
        for (int worker = 0; worker < 16; worker++) {
            struct simulation sim = with_dumps(15, 1);
            sim.seed = service * 16 + worker;
            random_cache(&sim);
            add_dump(study, &sim, 1, (char[]){'a' + worker, 0});
            free(sim.objects.items);
        }
        accused += finished(study).verdict == VERDICT_LEAK;
    }
    assert_in_range(accused, 0, 3);
}

int main(int argc, char **argv) {
    if ((argc > 1 && !parse_count(argv[1], &seed_set)) ||
        (argc > 2 && !parse_count(argv[2], &programs_of_a_kind)))
        return 2;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_leaks_and_accuses_few_others),
        cmocka_unit_test(measures_the_growth_of_a_leak_alone),
        cmocka_unit_test(large_samples_make_no_leak_of_a_slight_unevenness),
        cmocka_unit_test(a_series_clears_a_full_cache_of_long_lived_entries),
        cmocka_unit_test(a_series_finds_a_backlog_and_a_leak_that_has_only_just_begun),
        cmocka_unit_test(work_before_a_long_idle_spell_is_unclear),
        cmocka_unit_test(tables_of_three_sizes_in_three_runs_are_no_trend),
        cmocka_unit_test(many_workers_bring_no_more_false_alarms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
