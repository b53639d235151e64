#include "tools/input/service_history.h"

#include "dump/profile/heap_profile.h"
#include "tools/input/directory.h"
#include "tools/input/service_load.h"
#include "tools/input/service_series.h"
#include "tools/output/message.h"
#include "tools/output/progress.h"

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
        profile_add_fact_once(
            after, FACT_WARNING,
            "dumps at exit are passed over, since they come after the destructors");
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

bool load_service_moments_or_die(const char *argument, const struct load_options *options,
                                 size_t limit, profile_list *profiles) {
    struct dump_catalog catalog = {0};
    service_moments moments;
    if (!catalog_or_die(argument, &catalog))
        return false;
    if (!service_moments_of(&catalog, limit, &moments))
        die("out of memory");
    struct profile **added = or_die(ARRAY_EXTEND(*profiles, moments.count));
    for (size_t i = 0; i < moments.count; i++) {
        progress_show("reading moment %zu of %zu", i + 1, moments.count);
        added[i] = sum_or_die(&moments.items[i], options);
    }
    progress_clear();
    prepare_profiles_or_die(added, moments.count, argument, options);
    service_moments_end(&moments);
    dump_catalog_end(&catalog);
    return true;
}
