// Puts the dumps of a simulated program before the leak tests.
#pragma once

#include "tests/unit/simulated_heap.h"
#include "tools/analysis/leaks/leaks.h"

// Other tools' dumps have no birth times. A window is what KEEP leaves of a long run.
enum view { ONE_DUMP, SERIES, FOREIGN_SERIES, WINDOW, VIEW_COUNT };

// A series has `least` to 10 dumps, evenly through the life. A window has 10, in the last 10 to
// 40%.
static void plan_dumps(struct simulation *sim, int least, bool is_window) {
    double span = is_window ? uniform(sim, 0.1, 0.4) : 1;
    sim->dump_count = is_window ? 10 : (int)uniform(sim, least, 11);
    for (int i = 0; i < sim->dump_count; i++)
        sim->dumps[i] = 1 - span + span * (i + 1.0) / sim->dump_count;
}

static const char *only_row(__attribute__((unused)) void *context,
                            __attribute__((unused)) size_t sample) {
    return "row";
}

static void add_dump(struct leak_study *study, const struct simulation *sim, double now,
                     const char *run) {
    struct profile *profile = simulated_dump(sim, now, run);
    assert_null(
        leak_study_add(study, &(struct leak_dump){.profile = profile, .row_name = only_row}));
    profile_free(profile);
}

static struct leak_row finished(struct leak_study *study) {
    const struct leak_report *report = leak_study_finish(study);
    assert_non_null(report);
    struct leak_row row =
        report->rows.count ? report->rows.items[0] : (struct leak_row){.verdict = VERDICT_UNCLEAR};
    leak_study_free(study);
    return row;
}

static struct leak_row judged(const struct simulation *sim, enum view view) {
    struct leak_study *study = leak_study_new();
    for (int i = view == ONE_DUMP ? sim->dump_count - 1 : 0; i < sim->dump_count; i++)
        add_dump(study, sim, sim->dumps[i], view == FOREIGN_SERIES ? NULL : "a");
    return finished(study);
}
