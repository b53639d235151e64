#include "tools/source/directory.h"

#include "dump/base/clock.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/formats/pprof_fields.h"
#include "tools/proc/pid.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#define DUMP_NAMES "*.@(pb|pprof|prof|heap)?(.gz)"
#define LEDGER_NAMES "*.ledger"

struct dump {
    char *path;
    uint64_t time_ns;
};

typedef ARRAY(struct dump) dump_list;

// Copying a file changes its date, but our dumps state their time in their first bytes.
static uint64_t time_of(const char *path, const struct stat *status) {
    uint8_t start[256];
    gzFile file = gzopen(path, "rbe");
    int size = gzread(file, start, sizeof start);
    gzclose(file);
    struct pprof_cursor cursor = {start, start + (size > 0 ? size : 0), CURSOR_GOOD};
    bool has_types = false;
    for (struct pprof_field field; pprof_next_field(&cursor, &field);) {
        has_types |= field.number == FIELD_SAMPLE_TYPE;
        if (has_types && field.number == FIELD_TIME)
            return field.value;
    }
    return timespec_ns(status->st_mtim);
}

static int by_time(const void *left, const void *right) {
    const struct dump *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return strverscmp(a->path, b->path);
}

// False when memory runs out.
static bool find_dumps(DIR *directory, const char *name, dump_list *dumps, bool *has_ledgers) {
    const char *slash = name[strlen(name) - 1] == '/' ? "" : "/";
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct stat status;
        *has_ledgers |= fnmatch(LEDGER_NAMES, entry->d_name, 0) == 0;
        if (fnmatch(DUMP_NAMES, entry->d_name, FNM_EXTMATCH | FNM_PERIOD | FNM_CASEFOLD) != 0 ||
            fstatat(dirfd(directory), entry->d_name, &status, 0) != 0 || !S_ISREG(status.st_mode))
            continue;
        char *path;
        struct dump *dump = APPEND(*dumps);
        if (!dump || asprintf(&path, "%s%s%s", name, slash, entry->d_name) < 0)
            return false;
        *dump = (struct dump){path, time_of(path, &status)};
    }
    if (dumps->count)
        qsort(dumps->items, dumps->count, sizeof *dumps->items, by_time);
    return true;
}

// Takes the path over. NULL means that memory ran out.
static bool add_path(path_list *paths, char *path) {
    char **entry = path ? APPEND(*paths) : NULL;
    if (entry)
        *entry = path;
    else
        free(path);
    return entry;
}

bool names_directory(const char *argument) {
    struct stat status;
    return strcmp(argument, "-") != 0 && strcmp(argument, EVERY_PROCESS) != 0 &&
           stat(argument, &status) == 0 && S_ISDIR(status.st_mode);
}

bool list_ledger_files(const char *folder, path_list *paths) {
    DIR *directory = opendir(folder);
    bool ok = directory;
    for (const struct dirent *entry; ok && (entry = readdir(directory));) {
        char *path;
        if (fnmatch(LEDGER_NAMES, entry->d_name, FNM_PERIOD) == 0)
            ok = asprintf(&path, "%s/%s", folder, entry->d_name) >= 0 && add_path(paths, path);
    }
    if (directory)
        closedir(directory);
    return ok && paths->count;
}

bool expand_argument(const char *argument, path_list *paths, struct failure *failure) {
    if (!names_directory(argument))
        return add_path(paths, strdup(argument)) || fail(failure, "out of memory");
    DIR *directory = opendir(argument);
    if (!directory)
        return fail(failure, "%s: %s", argument, strerror(errno));
    dump_list dumps = {0};
    bool has_ledgers = false, has_memory = find_dumps(directory, argument, &dumps, &has_ledgers);
    closedir(directory);
    ARRAY_EACH (dump, dumps)
        has_memory &= add_path(paths, dump->path);
    free(dumps.items);
    if (!has_memory)
        return fail(failure, "out of memory");
    return dumps.count || fail(failure, "%s: the directory holds no dumps%s", argument,
                               has_ledgers ? "; name one of its ledger files, or use --all" : "");
}

path_list expand_arguments_or_die(int count, char **arguments) {
    path_list paths = {0};
    struct failure failure;
    for (int i = 0; i < count; i++)
        if (!expand_argument(arguments[i], &paths, &failure))
            die("%s", failure.text);
    return paths;
}

path_list copy_arguments_or_die(int count, char **arguments) {
    path_list paths = {0};
    for (int i = 0; i < count; i++)
        if (!add_path(&paths, strdup(arguments[i])))
            die("out of memory");
    return paths;
}

void path_list_end(path_list *paths) {
    ARRAY_EACH (path, *paths)
        free(*path);
    free(paths->items);
    *paths = (path_list){0};
}
