#include "tools/source/series.h"

#include <string.h>
#include <sys/stat.h>

#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/base/progress.h"

bool series_add_directory(struct series *series, const char *folder, struct failure *failure) {
    struct catalog *catalog = *APPEND(series->catalogs) = calloc(1, sizeof *catalog);
    bool all = series->options->all;
    if (!catalog_list(catalog, folder, failure) ||
        ((series->use != SERIES_TO_SUM || catalog->is_of_ledgers) &&
         !catalog_read_facts(catalog, failure)) ||
        !check_ledgers(catalog, folder, all, failure))
        return false;
    size_t first = series->moments.count;
    moments_add(&series->moments, catalog, all, series->most_moments ?: SIZE_MAX);
    for (size_t i = first; i < series->moments.count; i++)
        series->moments.items[i].folder = folder;
    return true;
}

static bool add_argument(struct series *series, const char *argument, struct failure *failure) {
    struct moment *moment = APPEND(series->moments);
    moment->argument = argument;
    if (series->use == SERIES_TO_SUM)
        return true;
    struct stat status;
    bool can_read_again = !series->sole_argument && strcmp(argument, "-") != 0 &&
                          stat(argument, &status) == 0 && S_ISREG(status.st_mode);
    struct profile *profile =
        can_read_again
            ? read_file(argument, series->options->peak ? FILE_PEAK : FILE_OUTLINE, true, failure)
            : load_unprepared(argument, series->options, failure);
    if (!profile)
        return false;
    moment->facts = dump_facts_of(profile);
    if (can_read_again)
        profile_free(profile);
    else
        moment->held = profile;
    return true;
}

bool series_open(struct series *series, int count, char *const *arguments,
                 struct failure *failure) {
    series->sole_argument = count == 1 ? arguments[0] : NULL;
    series->symbolizer = symbolizer_new(&series->options->symbols);
    // A chart has one axis of time, so each of several services is one point on it.
    bool sums_directories = series->options->all && (series->use == SERIES_TO_SUM ||
                                                     (series->use == SERIES_TO_CHART && count > 1));
    for (int i = 0; i < count; i++) {
        bool is_expanded = names_directory(arguments[i]) && !sums_directories;
        if (!(is_expanded ? series_add_directory : add_argument)(series, arguments[i], failure))
            return false;
    }
    if (series->use != SERIES_TO_SUM)
        series->ending_note = moments_arrange(&series->moments);
    return true;
}

void series_end(struct series *series) {
    moments_end(&series->moments);
    ARRAY_EACH (catalog, series->catalogs) {
        catalog_end(*catalog);
        free(*catalog);
    }
    free(series->catalogs.items);
    free(series->ending_note);
    symbolizer_free(series->symbolizer);
}

bool series_prepare(struct series *series, struct profile *profile, const char *name,
                    struct failure *failure) {
    filter_set idle;
    if (!prepare_quietly(profile, name, series->symbolizer, &series->options->filter, &idle,
                         failure))
        return false;
    series->used_filters |= ~idle;
    return true;
}

bool series_next(struct series *series, struct loaded_moment *loaded, struct failure *failure) {
    size_t count = series->moments.count;
    *loaded = (struct loaded_moment){0};
    while (series->next < count) {
        struct moment *moment = &series->moments.items[series->next++];
        if (moment->is_left_out && series->use == SERIES_TO_JUDGE)
            continue;
        progress_show("reading profile %zu of %zu", series->next, count);
        struct profile *profile = moment_load(moment, series->options, failure);
        if (!profile && !moment->argument && failure->cause == CAUSE_LEFT_OUT)
            continue;
        if (!profile || !series_prepare(series, profile, moment_name(moment), failure)) {
            profile_free(profile);
            return false;
        }
        if (series->use == SERIES_TO_CHART && series->sole_argument && series->next == count)
            warn_of_other_processes(profile, series->sole_argument, 0);
        *loaded = (struct loaded_moment){profile, moment_name(moment), moment};
        series->loaded_count++;
        return true;
    }
    progress_clear();
    if (series->loaded_count)
        mention_idle_filters(~series->used_filters, count == 1 || series->moments.items[0].is_sum
                                                        ? moment_name(series->moments.items)
                                                        : "any of the profiles");
    return series->loaded_count; // or else the failure is that of the last file
}

void series_warn(const struct series *series, struct profile *profile) {
    ARRAY_EACH (catalog, series->catalogs)
        catalog_warn(*catalog, profile);
}

void series_add_warnings(const struct series *series, struct caveats *caveats) {
    struct profile *holder = profile_new();
    series_warn(series, holder);
    caveats_add_warnings_of(caveats, holder);
    profile_free(holder);
}
