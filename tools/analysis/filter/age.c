#include "tools/analysis/filter/age.h"

#include "dump/profile/heap_profile.h"
#include "tools/analysis/filter/filter.h"
#include "tools/analysis/stats/facts.h"

struct age_filter {
    const struct profile *profile;
    profile_text born_key;
    uint64_t uptime_ns, least_ns, most_ns;
};

static bool is_of_age(void *context, size_t sample) {
    const struct age_filter *filter = context;
    const struct profile_label *born =
        profile_find_label(filter->profile, sample, filter->born_key);
    if (!born)
        return false;
    uint64_t born_ns = born->number;
    uint64_t age_ns = born_ns < filter->uptime_ns ? filter->uptime_ns - born_ns : 0;
    return age_ns >= filter->least_ns && age_ns <= filter->most_ns;
}

bool filter_by_age(struct profile *profile, const struct measure *measure, uint64_t least_ns,
                   uint64_t most_ns, struct failure *failure) {
    struct age_filter filter = {profile, profile_find_string(profile, LABEL_BORN),
                                .least_ns = least_ns, .most_ns = most_ns};
    if (measure->is_cumulative)
        return fail(failure, "only live objects have an age, and %s counts freed ones too",
                    measure->name);
    int64_t uptime_ns = count_fact(profile, FACT_UPTIME, -1);
    bool has_ages = uptime_ns >= 0 && !is_merged_by_pprof(profile);
    for (size_t sample = 0; has_ages && sample < profile->samples.count; sample++)
        has_ages = profile_values(profile, sample)[measure->type].amount == 0 ||
                   profile_find_label(profile, sample, filter.born_key);
    if (!has_ages)
        return fail(failure, "has no ages: peaks, merges and other tools' profiles hold none");
    filter.uptime_ns = uptime_ns;
    keep_samples(profile, is_of_age, &filter);
    return true;
}
