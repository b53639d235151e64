#include "tools/scan/check/system_code.h"

#include "tools/base/memory.h"

#include <fnmatch.h>
#include <string.h>

// Not all of /usr: people install their own work in /usr/local, and build it in /usr/src.
static bool is_system_file(const char *path) {
    static const char *const FOLDERS[] = {"/bin/*",   "/sbin/*",  "/lib/*",
                                          "/lib32/*", "/lib64/*", "/libexec/*"};
    const char *in_usr = path + (fnmatch("/usr/*", path, 0) == 0 ? strlen("/usr") : 0);
    for (size_t i = 0; i < COUNT_OF(FOLDERS); i++)
        if (fnmatch(FOLDERS[i], in_usr, 0) == 0)
            return true;
    return fnmatch("libheaptally*", basename(path), 0) == 0;
}

// By module number. Number 0, which is generated code or the rest of a stack that was cut, goes
// with the program. The caller frees the result.
static bool *find_system_modules(const struct scan *scan) {
    const struct snapshot *snapshot = &scan->snapshot;
    bool *is_system = calloc(snapshot->modules.count + 1, sizeof *is_system);
    for (size_t i = 0; i < snapshot->modules.count; i++) {
        const struct snapshot_module *module = &snapshot->modules.items[i];
        const char *path = snapshot->text.items + module->path;
        // The kernel's name for a file has no links or dots in it, as the loader's may.
        ARRAY_EACH (region, scan->first.space.regions)
            if (region->path && region->start == module->start &&
                strncmp(basename(region->path), basename(path), strlen(basename(path))) == 0)
                path = region->path;
        is_system[i + 1] = is_system_file(path);
        is_system[0] |= module->is_program && is_system[i + 1];
    }
    return is_system;
}

static bool is_system_stack(const struct snapshot *snapshot, uint32_t site, const bool *is_system) {
    struct profile_span frames = snapshot->sites.items[site].frames;
    for (uint32_t i = 0; i < frames.count; i++)
        if (!is_system[snapshot->frames.items[snapshot->stack_frames.items[frames.first + i]]
                           .module])
            return false;
    return true;
}

static uint64_t lost_bytes(const struct scan *scan) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < scan->snapshot.samples.count; i++)
        bytes += scan_fate(scan, i) == FATE_LOST ? scan->snapshot.samples.items[i].weight_bytes : 0;
    return bytes;
}

uint64_t excuse_system_losses(struct scan *scan) {
    const struct snapshot *snapshot = &scan->snapshot;
    bool *is_system = find_system_modules(scan);
    uint64_t bytes_before = lost_bytes(scan);
    for (size_t i = 0; i < snapshot->samples.count; i++)
        if (scan_fate(scan, i) == FATE_LOST &&
            is_system_stack(snapshot, snapshot->samples.items[i].site, is_system))
            suspects_spare(&scan->suspects, scan->objects[i], FATE_EXCUSED);
    free(is_system);
    return bytes_before - lost_bytes(scan);
}
