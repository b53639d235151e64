#include "tools/analysis/answers/selection.h"

#include "tools/base/memory.h"
#include "tools/source/load.h"

// Some tools leave the live columns of their profiles empty.
static void mention_types_with_data(struct selection *selection, const struct profile *profile) {
    char names[256] = "";
    for (size_t type = 0; type < profile->types.count; type++) {
        struct measure measure = measure_of(profile, type);
        size_t used = strlen(names);
        if (profile_has_type(profile, type) && estimate_total(&measure).amount)
            snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", measure.name);
    }
    char *note = format_text("Its default type is empty, but --type can choose: %s.", names);
    if (*names)
        caveats_note(&selection->caveats, note);
    free(note);
}

bool selection_begin(struct selection *selection, const struct profile *profile, const char *name,
                     const char *type, struct failure *failure) {
    *selection = (struct selection){.name = name};
    struct failure cause;
    if (!choose_measure(profile, type, &selection->measure, &cause))
        return fail(failure, "%s: %s", name, cause.text);
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        int64_t amount = profile_values(profile, sample)[selection->measure.type].amount;
        selection->whole += amount;
        selection->whole_magnitude += llabs(amount);
    }
    if (!type && !selection->whole_magnitude && !profile_fact(profile, FACT_RUN))
        mention_types_with_data(selection, profile);
    caveats_add_warnings_for(&selection->caveats, profile, selection->measure.name);
    selection->own_warning_count = selection->caveats.warnings.count;
    return true;
}

bool selection_filter(struct selection *selection, struct profile *profile,
                      const struct filter *filter, struct failure *failure) {
    if (!filter_profile(profile, selection->name, filter, failure))
        return false;
    selection->total = estimate_total(&selection->measure);
    return true;
}

void selection_end(struct selection *selection) {
    caveats_end(&selection->caveats);
}
