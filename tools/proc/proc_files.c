#include "tools/proc/proc_files.h"

#include "dump/base/units.h"
#include "dump/memory/map_areas.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool proc_each_id(const char *directory, bool (*visit)(pid_t id, void *context), void *context) {
    DIR *listing = opendir(directory);
    if (!listing)
        return false;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        uint64_t id;
        if (parse_count(entry->d_name, &id) && !visit((pid_t)id, context))
            break;
    }
    closedir(listing);
    return true;
}

int proc_open(const struct proc_folder *folder, const char *name, int flags) {
    char path[64];
    snprintf(path, sizeof path, "%s/%s", folder->path, name);
    return open(path, flags | O_CLOEXEC);
}

static FILE *open_text(const struct proc_folder *folder, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "%s/%s", folder->path, name);
    return fopen(path, "re");
}

// Anyone may read statm, whose first number is the size of the address space.
static bool has_memory(const struct proc_folder *folder) {
    FILE *file = open_text(folder, "statm");
    if (!file)
        return false;
    int first = getc(file);
    fclose(file);
    return first != EOF && first != '0';
}

// For proc_each_id: stops at the first thread that is alive, and leaves its folder in `context`.
static bool pass_ended_thread(pid_t thread, void *context) {
    struct proc_folder *folder = context;
    snprintf(folder->path, sizeof folder->path, "/proc/%d", thread);
    folder->thread = thread;
    if (has_memory(folder))
        return false;
    folder->path[0] = '\0';
    return true;
}

int proc_find_folder(pid_t pid, struct proc_folder *folder) {
    char threads[32];
    snprintf(threads, sizeof threads, "/proc/%d/task", pid);
    folder->path[0] = '\0';
    if (!proc_each_id(threads, pass_ended_thread, folder))
        return errno;
    return folder->path[0] ? 0 : ESRCH;
}

static void note_mapping(const char *line, struct proc_maps *maps) {
    struct map_area area;
    if (!strstr(line, "heaptally") || !map_area_parse(line, &area) || area.name[0] != '/')
        return;
    const char *name = basename(area.name);
    if (strcmp(area.access, "rw-p") == 0 &&
        (fnmatch("libheaptally*", name, 0) == 0 || fnmatch("memfd:libheaptally*", name, 0) == 0)) {
        if (area.start != maps->data_limit) // else the kernel has split one mapping in two
            maps->data_start = area.start;
        maps->data_limit = area.end;
    } else if (strcmp(area.access, "rw-s") == 0 && fnmatch("heaptally.*.ledger", name, 0) == 0) {
        snprintf(maps->ledger_path, sizeof maps->ledger_path, "%s", area.name);
    }
}

int proc_read_maps(const struct proc_folder *folder, struct proc_maps *maps) {
    *maps = (struct proc_maps){0};
    struct line_reader reader = {.file = proc_open(folder, "maps", O_RDONLY)};
    if (reader.file < 0)
        return errno == ENOENT ? ESRCH : errno;
    for (char line[MAP_LINE_BYTES]; line_reader_next(&reader, line, sizeof line);)
        note_mapping(line, maps);
    return has_memory(folder) ? 0 : ESRCH; // an exit ends the list early, with no error
}

// These lines have one id for each nested namespace, the innermost last.
static pid_t innermost_id(const char *line) {
    const char *last = strrchr(line, '\t');
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

bool proc_read_status(const struct proc_folder *folder, struct proc_status *status) {
    *status = (struct proc_status){0};
    FILE *file = open_text(folder, "status");
    if (!file)
        return false;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0) {
        if (fnmatch("Tgid:*", line, 0) == 0 || fnmatch("NStgid:*", line, 0) == 0)
            status->own_pid = innermost_id(line);
        else if (sscanf(line, "VmRSS: %" SCNu64, &status->resident_bytes) == 1)
            status->resident_bytes *= KIB;
        else if (sscanf(line, "RssAnon: %" SCNu64, &status->anonymous_bytes) == 1)
            status->anonymous_bytes *= KIB;
        else if (sscanf(line, "RssShmem: %" SCNu64, &status->shared_bytes) == 1)
            status->shared_bytes *= KIB;
        status->has_swap |= fnmatch("VmSwap:*[1-9]*", line, 0) == 0;
        sscanf(line, "Name: %15[^\n]", status->name);
        sscanf(line, "PPid: %d", &status->parent);
        sscanf(line, "Uid: %*u %u", &status->user);
    }
    free(line);
    fclose(file);
    return status->own_pid != 0;
}
