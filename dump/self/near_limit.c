#include "dump/self/near_limit.h"

#include "dump/base/clock.h"
#include "dump/base/line_reader.h"
#include "dump/base/quiet_write.h"
#include "dump/profile/array.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Usage must fall this many thousandths of the limit below the mark to count as having left it.
enum { CLEAR_PER_MILLE = 50, MOST_DUMPS_PER_CLIMB = 3 };
#define QUIET_NS (60 * NS_PER_SECOND)
#define NO_LIMIT (UINT64_C(1) << 62) // version 1 writes a huge number where version 2 writes "max"

static const struct version {
    const char *root, *limit, *usage, *reclaimable;
} VERSIONS[] = {
    {"/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file "},
    {"/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "total_inactive_file "},
};

static unsigned dumps_this_climb;
static uint64_t last_dump_ns;
static bool has_warned;

// Returns the rest of the first line that holds `prefix`, at its start unless `anywhere`. The
// caller frees it.
static char *find_line(const char *folder, const char *name, const char *prefix, bool anywhere) {
    char *path, *found = NULL;
    if (asprintf(&path, "%s/%s", folder, name) < 0)
        return NULL;
    struct line_reader reader = {.file = open(path, O_RDONLY | O_CLOEXEC)};
    for (char line[PATH_MAX]; line_reader_next(&reader, line, sizeof line);) {
        const char *match = strstr(line, prefix);
        if (!found && match && (anywhere || match == line))
            found = strdup(match + strlen(prefix));
    }
    free(path);
    return found;
}

static bool read_number(const char *folder, const char *name, const char *prefix,
                        uint64_t *number) {
    char *text = find_line(folder, name, prefix, false);
    char *end = text;
    uint64_t value = text ? strtoull(text, &end, 10) : 0;
    bool is_number = end != text && strchr(" \t\r", *end);
    if (is_number)
        *number = value;
    free(text);
    return is_number;
}

// Raises *per_mille to the folder's usage as a share of its limit, if it has one.
static void measure(const char *folder, const struct version *version, int *per_mille) {
    uint64_t limit, usage, reclaimable = 0;
    if (!read_number(folder, version->limit, "", &limit) || limit == 0 || limit >= NO_LIMIT ||
        !read_number(folder, version->usage, "", &usage))
        return;
    // Page cache fills any cgroup that reads files, and is given up before anything is killed.
    read_number(folder, "memory.stat", version->reclaimable, &reclaimable);
    usage -= reclaimable < usage ? reclaimable : usage;
    int share = usage >= limit ? 1000 : (int)((double)usage * 1000 / (double)limit);
    if (share > *per_mille)
        *per_mille = share;
}

// An ancestor's limit binds too. In a container the path may name folders that it cannot see.
static void measure_own(const struct version *version, int *per_mille) {
    bool is_unified = version == &VERSIONS[0];
    char *own = find_line("/proc/self", "cgroup", is_unified ? "0::" : ":memory:", !is_unified),
         *folder;
    if (own && asprintf(&folder, "%s%s", version->root, strcmp(own, "/") ? own : "") >= 0) {
        for (; strlen(folder) >= strlen(version->root); *strrchr(folder, '/') = '\0')
            measure(folder, version, per_mille);
        free(folder);
    }
    free(own);
}

bool near_limit_is_due(const struct settings *settings) {
    int usage = -1, mark = (int)settings->near_limit_per_mille;
    for (size_t i = 0; i < COUNT_OF(VERSIONS); i++)
        if (settings->cgroup[0])
            measure(settings->cgroup, &VERSIONS[i], &usage);
        else
            measure_own(&VERSIONS[i], &usage);
    if (usage < 0) {
        if (!has_warned)
            warn_user("HEAPTALLY_NEAR_LIMIT has nothing to watch: found no cgroup memory limit");
        has_warned = true;
        return false;
    }
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    if (usage < mark - CLEAR_PER_MILLE && (usage < mark / 2 || now - last_dump_ns >= QUIET_NS))
        dumps_this_climb = 0;
    if (dumps_this_climb == MOST_DUMPS_PER_CLIMB ||
        usage < 1000 - ((1000 - mark) >> dumps_this_climb))
        return false;
    // One dump serves for every mark that has been passed.
    do
        dumps_this_climb++;
    while (dumps_this_climb < MOST_DUMPS_PER_CLIMB &&
           usage >= 1000 - ((1000 - mark) >> dumps_this_climb));
    last_dump_ns = now;
    return true;
}
