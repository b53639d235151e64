// The locations are sorted and the file streamed past them, as a long-running node writes
// hundreds of megabytes.
#include "dump/symbols/perf_map.h"

#include "dump/base/clock.h"
#include "dump/base/line_reader.h"
#include "dump/base/units.h"
#include "dump/symbols/sorted_places.h"
#include "dump/symbols/symbols.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LONGEST_LINE = 1024, // a longer name is cut
    // Code is described in pieces far smaller than this. Passing over larger ones keeps a damaged
    // file from matching every location with every line.
    LARGEST_CODE_BYTES = 16 << 20,
    FILE_CLOCK_LAG_NS = 20 * 1000 * 1000, // a file's times come from the kernel's coarse clock
};
#define LARGEST_FILE_BYTES GIB

struct found_name {
    char *text;
    bool is_reused;
};

struct identity {
    uint64_t pid; // as the process itself sees it, which differs in a container
    uint64_t user;
};

// Returns the last of the first `most` numbers in `text`.
static uint64_t last_number(const char *text, int most) {
    uint64_t last = 0;
    for (char *end; most-- > 0; text = end) {
        uint64_t number = strtoull(text, &end, 10);
        if (end == text)
            break;
        last = number;
    }
    return last;
}

static const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static struct identity read_identity(const char *process, char line[LONGEST_LINE]) {
    snprintf(line, LONGEST_LINE, "%s/status", process);
    struct line_reader status = {.file = open(line, O_RDONLY | O_CLOEXEC)};
    struct identity identity = {0};
    for (const char *rest; line_reader_next(&status, line, LONGEST_LINE);) {
        if ((rest = after(line, "Tgid:")) || (rest = after(line, "NStgid:")))
            identity.pid = last_number(rest, LONGEST_LINE);
        else if ((rest = after(line, "Uid:")))
            identity.user = last_number(rest, 2); // the effective one
    }
    return identity;
}

// Anybody may write to /tmp, so the file has to be the process's own, or root's.
static bool is_own_map(const struct stat *file, struct identity identity, uint64_t started_ns) {
    return S_ISREG(file->st_mode) && file->st_nlink == 1 &&
           (file->st_uid == identity.user || file->st_uid == 0) &&
           (uint64_t)file->st_size <= LARGEST_FILE_BYTES &&
           timespec_ns(file->st_mtim) + FILE_CLOCK_LAG_NS >= started_ns;
}

static int open_map(const char *process, struct identity identity, uint64_t started_ns) {
    char path[PROC_PATH_BYTES];
    snprintf(path, sizeof path, "%s/root/tmp/perf-%" PRIu64 ".map", process, identity.pid);
    struct stat status;
    // Merely opening a device or a pipe has effects, so it is checked before and after.
    if (lstat(path, &status) != 0 || !is_own_map(&status, identity, started_ns))
        return -1;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (file < 0 || (fstat(file, &status) == 0 && is_own_map(&status, identity, started_ns)))
        return file;
    close(file);
    return -1;
}

// node says which of its compilers made the code, as in "JS:*handle app.js:3:10". Without that, a
// function keeps one name while it is compiled again and again.
static const char *without_tier(const char *name) {
    static const char *const KINDS[] = {"JS:", "LazyCompile:", "Function:", "Script:", "Eval:"};
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        const char *rest = after(name, KINDS[i]);
        if (rest)
            return rest + strspn(rest, "~^+*' ");
    }
    return name;
}

static bool offer(struct found_name *found, const char *name) {
    if (found->text && strcmp(found->text, name) == 0)
        return true;
    found->is_reused = found->text != NULL;
    free(found->text);
    found->text = malloc(strlen(name) + sizeof PERF_MAP_REUSED);
    return found->text && memcpy(found->text, name, strlen(name) + 1);
}

// False if memory ran out.
static bool read_entry(char *line, struct places places, struct found_name *found) {
    char *size_text, *rest;
    uint64_t start = strtoull(line, &size_text, 16), size = strtoull(size_text, &rest, 16);
    if (rest == size_text || size > LARGEST_CODE_BYTES)
        return true;
    rest[strcspn(rest, "\r")] = '\0';
    const char *name = without_tier(rest + strspn(rest, " \t"));
    for (size_t i = places_first_from(places, start);
         *name && i < places.count && places.items[i].address - start < size; i++)
        if (!offer(&found[i], name))
            return false;
    return true;
}

static void name_from(int file, char line[LONGEST_LINE], struct places places,
                      struct profile *profile) {
    struct found_name *found = calloc(places.count, sizeof *found);
    profile->out_of_memory |= !found;
    for (struct line_reader map = {.file = file}; line_reader_next(&map, line, LONGEST_LINE);)
        profile->out_of_memory |= found && !read_entry(line, places, found);
    for (size_t i = 0; found && i < places.count; i++) {
        char *name = found[i].text;
        if (name && found[i].is_reused)
            memcpy(name + strlen(name), PERF_MAP_REUSED, sizeof PERF_MAP_REUSED);
        if (name)
            place_set_name(profile, &places.items[i], name);
        free(name);
    }
    free(found);
}

// `ended` is NULL for a process that can still say who it is.
static void name_locations(struct profile *profile, const char *process,
                           const struct identity *ended, uint64_t started_ns) {
    struct places places = places_unnamed(profile, NULL);
    char *line = places.count ? malloc(LONGEST_LINE) : NULL;
    int file =
        line ? open_map(process, ended ? *ended : read_identity(process, line), started_ns) : -1;
    if (file >= 0)
        name_from(file, line, places, profile);
    free(line);
    free(places.items);
}

void perf_map_name_locations(struct profile *profile, const char *process, uint64_t started_ns) {
    name_locations(profile, process, NULL, started_ns);
}

void perf_map_name_for_ended(struct profile *profile, uint64_t pid, uint64_t started_ns) {
    name_locations(profile, "/proc/self", &(struct identity){pid, geteuid()}, started_ns);
}
