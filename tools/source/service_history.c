#include "tools/source/service_history.h"

#include "dump/profile/heap_profile.h"
#include "tools/base/message.h"
#include "tools/base/progress.h"
#include "tools/source/directory.h"
#include "tools/source/service_load.h"
#include "tools/source/service_series.h"

#define EXIT_IS_PASSED_OVER                                                                       \
    "dumps from when a process began to end are passed over, since destructors free what a leak " \
    "holds"

static bool catalog_or_die(const char *argument, struct dump_catalog *catalog) {
    struct failure failure;
    if (names_directory(argument) && !dump_catalog_update(catalog, argument, &failure))
        die("%s", failure.text);
    if (catalog->processes.count)
        return true;
    dump_catalog_end(catalog);
    return false;
}

static struct profile *sum_or_die(const text_list *paths, const struct load_options *options) {
    struct failure failure;
    struct profile *sum = load_service_files(paths, options->peak, WITH_PID, &failure);
    if (!sum)
        die("%s", failure.text);
    return sum;
}

static void explain(const struct service_change *change, struct profile *after) {
    if (change->unseen_count)
        profile_add_fact(
            after, FACT_WARNING,
            "%zu of the processes wrote only one dump, so any growth there is not seen",
            change->unseen_count);
    if (change->newcomer_count)
        profile_add_fact(after, FACT_WARNING,
                         "%zu of the processes joined meanwhile and wrote only one dump, all of "
                         "which counts as growth",
                         change->newcomer_count);
    if (change->passes_over_exit)
        profile_add_fact_once(after, FACT_WARNING, EXIT_IS_PASSED_OVER);
    if (change->ending_count)
        profile_add_fact_once(after, FACT_WARNING, ENDING_WARNING);
}

bool load_service_change_or_die(const char *argument, const struct load_options *options,
                                struct profile *profiles[2]) {
    struct dump_catalog catalog = {0};
    struct service_change change;
    if (!catalog_or_die(argument, &catalog))
        return false;
    if (!service_change_of(&catalog, &change))
        die("out of memory");
    if (change.unseen_count + change.newcomer_count == catalog.processes.count)
        die("%s: no process has two dumps there, so there is nothing to compare", argument);
    profiles[0] = sum_or_die(&change.before, options);
    profiles[1] = sum_or_die(&change.after, options);
    explain(&change, profiles[1]);
    prepare_profiles_or_die(profiles, 2, argument, options);
    service_change_end(&change);
    dump_catalog_end(&catalog);
    return true;
}

static bool passes_over_exit(const struct dump_catalog *catalog) {
    ARRAY_EACH (process, catalog->processes)
        if (process->latest_running != process->latest)
            return true;
    return false;
}

typedef void moment_taker(void *context, const char *name, struct profile *sum);

static bool load_moments(const char *argument, const struct load_options *options, size_t limit,
                         bool prepares_each, moment_taker *take, void *context) {
    struct dump_catalog catalog = {0};
    service_moments moments;
    if (!catalog_or_die(argument, &catalog))
        return false;
    if (!service_moments_of(&catalog, limit, &moments))
        die("out of memory");
    for (size_t i = 0; i < moments.count; i++) {
        progress_show("reading moment %zu of %zu", i + 1, moments.count);
        struct profile *sum = sum_or_die(&moments.items[i], options);
        if (i + 1 == moments.count && passes_over_exit(&catalog))
            profile_add_fact_once(sum, FACT_WARNING, EXIT_IS_PASSED_OVER);
        if (prepares_each)
            prepare_profiles_or_die(&sum, 1, argument, options);
        take(context, argument, sum);
    }
    progress_clear();
    service_moments_end(&moments);
    dump_catalog_end(&catalog);
    return true;
}

static void append_moment(void *profiles, const char *name, struct profile *sum) {
    if (!profile_list_add(profiles, sum))
        die("%s: out of memory", name);
}

// They are prepared together, so that debug information that they share is read once.
bool load_service_moments_or_die(const char *argument, const struct load_options *options,
                                 size_t limit, profile_list *profiles) {
    size_t first = profiles->count;
    if (!load_moments(argument, options, limit, false, append_moment, profiles))
        return false;
    prepare_profiles_or_die(profiles->items + first, profiles->count - first, argument, options);
    return true;
}

bool each_service_moment_or_die(const char *argument, const struct load_options *options,
                                moment_taker *take, void *context) {
    return load_moments(argument, options, SIZE_MAX, true, take, context);
}
