#include "dump/profile/pprof_write.h"
#include "tests/fuzz/harness/fuzz.h"
#include "tools/analysis/leaks/leaks.h"
#include "tools/analysis/merge/merge.h"
#include "tools/analysis/names/demangle.h"
#include "tools/analysis/stats/lifetimes.h"
#include "tools/analysis/stats/memory_account.h"
#include "tools/analysis/stats/rows.h"
#include "tools/base/message.h"
#include "tools/render/convert/callgrind.h"
#include "tools/render/convert/folded.h"
#include "tools/source/load.h"

#include <assert.h>

static bool has_negative_value(const struct profile *profile) {
    ARRAY_EACH (value, profile->values)
        if (value->amount < 0)
            return true;
    return false;
}

static void judge_and_account(const struct profile *profile, struct namer *namer) {
    struct leak_study *study = leak_study_new();
    leak_study_add_named(study, profile, namer);
    leak_study_finish(study);
    leak_study_free(study);
    struct memory_account account;
    memory_account_of(profile, &account);
}

static void report_on(const struct measure *measure) {
    FILE *out = fopen("/dev/null", "w");
    struct namer *namer = namer_new(measure->profile, &(struct naming){.lines = true});
    row_list rows = {0};
    find_rows(measure, namer, ORDER_BY_FLAT, &rows);
    ARRAY_EACH (row, rows)
        estimate_interval(&row->flat, measure);
    print_folded(out, measure, namer);
    if (!has_negative_value(measure->profile))
        print_callgrind(out, measure, namer);
    judge_and_account(measure->profile, namer);
    lifetime_rows lifetimes = {0};
    if (has_lifetimes(measure->profile))
        find_lifetime_rows(measure->profile, namer, &lifetimes);
    lifetime_rows_end(&lifetimes);
    free(rows.items);
    namer_free(namer);
    fclose(out);
}

// The sum of a profile and itself, once written and read again, has twice the total.
static void check_merging(const struct measure *measure) {
    struct merger *merger = merger_new();
    struct failure failure;
    bool is_added = true;
    for (int i = 0; i < 2 && is_added; i++)
        is_added = merger_add(merger, measure->profile, &failure);
    struct profile *sum = merger_end(merger);
    void *bytes;
    size_t size;
    if (is_added && pprof_encode(sum, &bytes, &size) == 0) {
        struct profile *copy = decode_profile(bytes, size, &failure);
        assert(copy);
        size_t type = measure->type;
        for (size_t before = 0; before < measure->type; before++) // a sum drops a peak's blanks
            type -= !profile_has_type(measure->profile, before);
        struct measure doubled = measure_of(copy, type);
        assert(estimate_total(&doubled).amount == 2 * estimate_total(measure).amount);
        profile_free(copy);
        free(bytes);
    }
    profile_free(sum);
}

void use_profile(struct profile *profile) {
    if (!profile)
        return;
    struct failure failure;
    struct measure measure;
    demangle_functions(profile);
    if (apply_drop_frames(profile, &failure) && choose_measure(profile, NULL, &measure, &failure)) {
        report_on(&measure);
        check_merging(&measure);
    }
    profile_free(profile);
}
