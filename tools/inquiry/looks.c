#include "tools/inquiry/looks.h"

#include "dump/base/clock.h"
#include "dump/base/units.h"
#include "tools/analysis/stats/estimate.h"
#include "tools/base/human.h"
#include "tools/base/memory.h"
#include "tools/base/progress.h"
#include "tools/scan/scan_argument.h"
#include "tools/source/processes.h"

#include <math.h>

enum { MOST_LOOKS = 16 };

// What a scan's first pass takes, as measured on the benchmark's machine. Python's objects are
// searched once more, by their types.
#define SCAN_NS_PER_OBJECT 130.0
#define SCAN_NS_PER_PYTHON_OBJECT 190.0
#define SCAN_NS_PER_BYTE 1.0
// What it may take: this long for a heap of up to 1 GiB, and in proportion for a larger one.
#define SCAN_NS_PER_GIB (4.0 * NS_PER_SECOND)
#define UNHURRIED_NS NS_PER_SECOND // for passes that only add certainty
#define LONGEST_SCAN_NS (30.0 * NS_PER_SECOND)

struct looks looks_begin(pid_t root, const struct inquiry *inquiry) {
    return (struct looks){root, inquiry, .symbolizer = symbolizer_new(&inquiry->symbols)};
}

void looks_end(struct looks *looks) {
    ARRAY_EACH (profile, looks->taken)
        profile_free(*profile);
    free(looks->taken.items);
    profile_free(looks->scanned);
    free(looks->scan_problem);
    symbolizer_free(looks->symbolizer);
}

int64_t column_total(const struct profile *profile, const char *type) {
    size_t column = find_type(profile, type);
    if (column == NO_TYPE)
        return 0;
    struct measure measure = measure_of(profile, column);
    return estimate_total(&measure).amount;
}

// Drops the look whose neighbours are closest together.
static void thin_out(struct looks *looks) {
    struct profile **taken = looks->taken.items;
    size_t dropped = 1;
    for (size_t i = 2; i + 1 < looks->taken.count; i++)
        if (taken[i + 1]->time_ns - taken[i - 1]->time_ns <
            taken[dropped + 1]->time_ns - taken[dropped - 1]->time_ns)
            dropped = i;
    profile_free(taken[dropped]);
    for (looks->taken.count--; dropped < looks->taken.count; dropped++)
        taken[dropped] = taken[dropped + 1];
}

bool looks_take(struct looks *looks, struct failure *failure) {
    struct profile *profile = load_processes(looks->root, false, failure);
    if (profile)
        *APPEND(looks->taken) = profile;
    if (looks->taken.count > MOST_LOOKS)
        thin_out(looks);
    return profile;
}

static void set_scan_problem(struct looks *looks, const char *cause) {
    free(looks->scan_problem);
    looks->scan_problem = format_text(
        "The heap was not scanned, so what is lost is not told from what is held: %s.", cause);
}

void looks_scan(struct looks *looks) {
    const struct profile *latest = looks->taken.items[looks->taken.count - 1];
    double bytes = (double)column_total(latest, KINDS[HEAP_INUSE_SPACE].name);
    bool has_python = profile_find_string(latest, LABEL_POOLED) != PROFILE_NONE;
    double expected_ns =
        SCAN_NS_PER_BYTE * bytes + (has_python ? SCAN_NS_PER_PYTHON_OBJECT : SCAN_NS_PER_OBJECT) *
                                       (double)column_total(latest, KINDS[HEAP_INUSE_OBJECTS].name);
    double allowed_ns = fmin(SCAN_NS_PER_GIB * fmax(1, bytes / GIB), LONGEST_SCAN_NS);
    if (expected_ns > allowed_ns) {
        char *cause = format_text("that takes about %s; run `heaptally holders --all %d`",
                                  human_duration(expected_ns).text, looks->root);
        set_scan_problem(looks, cause);
        free(cause);
        return;
    }
    struct failure failure;
    char *argument = format_text("%d", looks->root);
    struct scan_flags flags = {.all = true, .options.symbols = looks->inquiry->symbols};
    flags.options.hurry_ns = clock_ns(CLOCK_MONOTONIC) + UNHURRIED_NS;
    flags.options.deadline_ns = clock_ns(CLOCK_MONOTONIC) + (uint64_t)allowed_ns;
    struct profile *scanned = scan_argument(argument, &flags, &failure);
    free(argument);
    if (!scanned) {
        set_scan_problem(looks, failure.text);
        return;
    }
    profile_free(looks->scanned);
    looks->scanned = scanned;
}

void looks_prepare(struct looks *looks, struct profile *profile) {
    progress_show("looking up names and lines");
    prepare_quietly(profile, "the heap", looks->symbolizer, &(struct filter){0}, &(filter_set){0},
                    &(struct failure){0}); // only a filter, or a file's own pattern, can fail
}

bool looks_answer(struct looks *looks, size_t first, size_t end, struct profile *last,
                  struct why_answer *answer, struct failure *failure) {
    struct why_study *study = why_study_new();
    struct profile *latest = last;
    for (size_t i = 0; i < end + (last != NULL); i++) {
        latest = i < end ? looks->taken.items[i] : last;
        if (i >= first)
            looks_prepare(looks, latest);
        (i < first ? why_study_glance : why_study_add)(study, latest);
    }
    if (looks->scanned)
        looks_prepare(looks, looks->scanned);
    progress_clear();
    if (!why_study_finish(study, latest, looks->scanned, answer, failure))
        return false;
    if (!looks->scanned && looks->scan_problem)
        caveats_note(&answer->caveats, looks->scan_problem);
    return true;
}
