#include "tools/scan/allowance.h"

#include "dump/base/line_reader.h"
#include "dump/base/units.h"
#include "tools/base/human.h"
#include "tools/base/memory.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

// The number on the line that starts with `key`, or `fallback` if there is none, as for "max".
static uint64_t number_in(const char *folder, const char *name, const char *key,
                          uint64_t fallback) {
    char *path = format_text("%s/%s", folder, name), line[128], *end;
    struct line_reader reader = {.file = open(path, O_RDONLY | O_CLOEXEC)};
    free(path);
    while (line_reader_next(&reader, line, sizeof line)) {
        if (strncmp(line, key, strlen(key)) != 0)
            continue;
        uint64_t number = strtoull(line + strlen(key), &end, 10);
        fallback = end == line + strlen(key) ? fallback : number;
    }
    return fallback;
}

struct cgroup_files {
    const char *controllers, *mount, *limit, *usage;
    const char *idle_cache; // in memory.stat: counted as usage, but given up without harm
};

static const struct cgroup_files VERSIONS[] = {
    {"::", "/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file "},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "total_inactive_file "},
};

// Goes up to the mount, which is also the right folder in a container that sees the host's path.
static uint64_t free_in_cgroup(const struct cgroup_files *files, const char *group) {
    uint64_t least = UINT64_MAX;
    char *folder = format_text("%s%s", files->mount, group);
    for (; strlen(folder) >= strlen(files->mount); *strrchr(folder, '/') = '\0') {
        uint64_t limit = number_in(folder, files->limit, "", UINT64_MAX);
        uint64_t used = number_in(folder, files->usage, "", 0);
        used -= MIN(used, number_in(folder, "memory.stat", files->idle_cache, 0));
        least = MIN(least, limit - MIN(limit, used));
    }
    free(folder);
    return least;
}

uint64_t free_memory_bytes(void) {
    uint64_t least = number_in("/proc", "meminfo", "MemAvailable:", UINT64_MAX / KIB) * KIB;
    struct line_reader reader = {.file = open("/proc/self/cgroup", O_RDONLY | O_CLOEXEC)};
    for (char line[PATH_MAX]; line_reader_next(&reader, line, sizeof line);) {
        for (const struct cgroup_files *files = VERSIONS; files < VERSIONS + 2; files++) {
            const char *found = strstr(line, files->controllers);
            uint64_t room =
                found ? free_in_cgroup(files, found + strlen(files->controllers)) : UINT64_MAX;
            least = MIN(least, room);
        }
    }
    return least;
}

bool allowance_covers(uint64_t allowed_bytes, uint64_t needed_bytes, const char *name,
                      struct failure *failure) {
    return needed_bytes <= allowed_bytes ||
           fail(failure,
                "%s: a scan needs at least %s of memory, and may take %s. Run it outside the "
                "service's cgroup, scan a core dump elsewhere, or raise --scan-memory",
                name, human_bytes((double)needed_bytes).text,
                human_bytes((double)allowed_bytes).text);
}
