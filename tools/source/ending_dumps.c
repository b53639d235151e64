#include "tools/source/ending_dumps.h"

#include "tools/analysis/stats/ending.h"
#include "tools/base/message.h"
#include "tools/base/progress.h"
#include "tools/source/load.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// A pipe could not be read a second time.
static struct dump_moment read_moment(const char *path) {
    struct stat status;
    struct failure ignored;
    bool is_file = strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
    struct profile *profile = is_file ? load_file(path, false, &ignored) : NULL;
    struct dump_moment moment = profile ? moment_of(profile) : (struct dump_moment){0};
    profile_free(profile);
    return moment;
}

static struct dump_moment *read_moments(const path_list *paths) {
    struct dump_moment *moments = calloc(paths->count + 1, sizeof *moments);
    for (size_t i = 0; i < paths->count; i++) {
        progress_show("looking at file %zu of %zu", i + 1, paths->count);
        moments[i] = read_moment(paths->items[i]);
    }
    progress_clear();
    return moments;
}

static void drop_left_out(path_list *paths, const struct dump_moment *moments) {
    size_t kept = 0;
    for (size_t i = 0; i < paths->count; i++)
        if (moments[i].is_left_out)
            free(paths->items[i]);
        else
            paths->items[kept++] = paths->items[i];
    paths->count = kept;
}

char *drop_ending_dumps(path_list *paths, size_t least_kept) {
    if (paths->count <= least_kept)
        return NULL;
    struct dump_moment *moments = read_moments(paths);
    char *note = leave_out_endings(moments, paths->count, least_kept);
    drop_left_out(paths, moments);
    free(moments);
    return note;
}

char *drop_ending_of_latest_run(path_list *paths, size_t least_kept) {
    struct dump_moment latest = read_moment(paths->items[paths->count - 1]);
    if (!latest.is_ending)
        return NULL;
    struct dump_moment *moments = read_moments(paths);
    for (size_t i = 0; i < paths->count; i++)
        if (moments[i].run != latest.run)
            moments[i] = (struct dump_moment){0};
    char *note = leave_out_endings(moments, paths->count, least_kept);
    for (size_t i = paths->count; i-- > 0 && (!moments[i].run || moments[i].is_left_out);)
        moments[i].is_left_out = true;
    drop_left_out(paths, moments);
    free(moments);
    return note;
}
