#include "tools/agent/push/push_state.h"

#include "tools/base/folders.h"
#include "tools/base/message.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#define MAGIC "heaptally push 1"
#define IDLE_SECONDS (30 * 24 * 3600) // a record that nobody has updated for this long is removed

// A file is this and then the totals, in the machine's byte order.
struct state_header {
    char magic[16];
    int64_t time_ns;
    uint32_t is_final;
    uint32_t checksum; // of the totals
};

static uint32_t checksum_of(const baseline *totals) {
    return crc32_z(0, (const Bytef *)totals->items, totals->count * sizeof *totals->items);
}

static void path_for(const struct push_state *state, uint64_t run, const char *ending,
                     char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/%016" PRIx64 ".%08" PRIx32 ".pushed%s", state->folder, run,
             state->store, ending);
}

// A process that ends while no agent runs leaves its file behind.
static bool remove_idle_files(const char *path) {
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fnmatch("????????????????.????????.pushed*", entry->d_name, 0) == 0 &&
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_mtime < time(NULL) - IDLE_SECONDS)
            unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    return true;
}

bool push_state_open(struct push_state *state, const char *folder, uint32_t store) {
    *state = (struct push_state){.store = store, .claims = -1};
    const char *states = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (folder)
        snprintf(state->folder, sizeof state->folder, "%s", folder);
    else if (states && *states)
        snprintf(state->folder, sizeof state->folder, "%s/heaptally", states);
    else if (home && *home)
        snprintf(state->folder, sizeof state->folder, "%s/.local/state/heaptally", home);
    else
        snprintf(state->folder, sizeof state->folder, "/var/lib/heaptally");
    char claims[PATH_MAX];
    snprintf(claims, sizeof claims, "%s/.claims", state->folder);
    return make_writable_folder(state->folder, 0700) && remove_idle_files(state->folder) &&
           (state->claims = open(claims, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)) >= 0;
}

void push_state_close(struct push_state *state) {
    if (*state->folder)
        close(state->claims);
}

// Locks or unlocks the byte of the claims file that stands for this run and store. Where the file
// system has no locks, every claim succeeds.
static bool lock_run(const struct push_state *state, uint64_t run, short type) {
    struct flock byte = {.l_type = type, .l_start = (off_t)((run >> 2) ^ state->store), .l_len = 1};
    return !*state->folder || fcntl(state->claims, F_OFD_SETLK, &byte) == 0 || errno != EAGAIN;
}

bool push_state_claim(const struct push_state *state, uint64_t run) {
    return lock_run(state, run, F_WRLCK);
}

void push_state_release(const struct push_state *state, uint64_t run) {
    lock_run(state, run, F_UNLCK);
}

static bool read_state(FILE *file, struct pushed *pushed) {
    struct state_header header;
    struct stat status;
    if (fread(&header, sizeof header, 1, file) != 1 || fstat(fileno(file), &status) != 0 ||
        memcmp(header.magic, MAGIC, sizeof header.magic) != 0)
        return false;
    size_t count = (status.st_size - sizeof header) / sizeof(struct site_totals);
    struct site_totals *totals = ARRAY_EXTEND(pushed->totals, count);
    if (fread(totals, sizeof *totals, count, file) != count ||
        checksum_of(&pushed->totals) != header.checksum) {
        pushed->totals.count = 0;
        return false;
    }
    pushed->time_ns = header.time_ns;
    pushed->is_final = header.is_final;
    return true;
}

enum state_found push_state_load(const struct push_state *state, uint64_t run,
                                 struct pushed *pushed) {
    if (!*state->folder)
        return STATE_NONE;
    char path[PATH_MAX];
    path_for(state, run, "", path);
    FILE *file = fopen(path, "re");
    if (!file && errno == ENOENT)
        return STATE_NONE;
    bool ok = file && read_state(file, pushed);
    if (file)
        fclose(file);
    if (!ok)
        say("%s cannot be read, so that process's allocations count from now", path);
    return ok ? STATE_LOADED : STATE_UNREADABLE;
}

static bool write_state(const char *path, const struct pushed *pushed) {
    struct state_header header = {MAGIC, pushed->time_ns, pushed->is_final,
                                  checksum_of(&pushed->totals)};
    unlink(path);
    FILE *file = fopen(path, "wxe");
    if (!file)
        return false;
    fwrite(&header, sizeof header, 1, file);
    fwrite(pushed->totals.items, sizeof(struct site_totals), pushed->totals.count, file);
    bool ok = !ferror(file);
    return fclose(file) == 0 && ok;
}

void push_state_save(struct push_state *state, uint64_t run, const struct pushed *pushed) {
    if (!*state->folder)
        return;
    char path[PATH_MAX], draft[PATH_MAX];
    path_for(state, run, "", path);
    path_for(state, run, ".new", draft);
    if (write_state(draft, pushed) && rename(draft, path) == 0)
        return;
    if (!state->has_warned)
        say("%s: %s; a new agent would not know what has been pushed", path, strerror(errno));
    state->has_warned = true;
    unlink(draft);
    // An empty file needs no room, and tells the next agent to count from its own start.
    int stale = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (stale >= 0)
        close(stale);
}

void push_state_remove(const struct push_state *state, uint64_t run) {
    char path[PATH_MAX];
    path_for(state, run, "", path);
    if (*state->folder)
        unlink(path);
}
