#include "dump/self/dump_name.h"

#include "dump/base/file_name.h"
#include "dump/base/start_directory.h"
#include "sampler/ledger/ledger.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *dump_name_pattern;
static unsigned last_number;

__attribute__((format(printf, 2, 3))) static bool append(char path[PATH_MAX], const char *format,
                                                         ...) {
    size_t length = strlen(path);
    va_list arguments;
    va_start(arguments, format);
    int added = vsnprintf(path + length, PATH_MAX - length, format, arguments);
    va_end(arguments);
    return added >= 0 && (size_t)added < PATH_MAX - length;
}

// In UTC. gmtime would take the time zone lock, which a fork can leave held for good.
static bool append_time(char path[PATH_MAX]) {
    uint64_t seconds = clock_ns(CLOCK_REALTIME) / NS_PER_SECOND;
    unsigned days = (unsigned)(seconds / 86400), year = 1970, month = 0;
    for (;; year++) {
        bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        const unsigned lengths[] = {31, 28 + is_leap, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
        for (month = 0; month < 12 && days >= lengths[month]; month++)
            days -= lengths[month];
        if (month < 12)
            break;
    }
    return append(path, "%u%02u%02uT%02u%02u%02uZ", year, month + 1, days + 1,
                  (unsigned)(seconds / 3600 % 24), (unsigned)(seconds / 60 % 60),
                  (unsigned)(seconds % 60));
}

static bool append_name(char path[PATH_MAX], const char *name) {
    char part[LONGEST_NAME_PART + 1];
    file_name_part(part, name);
    return append(path, "%s", part);
}

static bool append_field(char path[PATH_MAX], char field, unsigned number) {
    switch (field) {
    case 'e':
        return append_name(path, ledger->program);
    case 'p':
        return append(path, "%d", getpid());
    case 'n':
        return append(path, "%u", number);
    case 't':
        return append_time(path);
    case 'h':
        return append_name(path, ledger->host);
    default:
        return append(path, "%c", field);
    }
}

static bool append_pattern(char path[PATH_MAX], const char *pattern, unsigned number,
                           bool *is_numbered) {
    bool fits = true;
    for (; fits && *pattern; pattern++) {
        if (*pattern != '%') {
            fits = append(path, "%c", *pattern);
        } else {
            *is_numbered |= *++pattern == 'n';
            fits = append_field(path, *pattern, number);
        }
    }
    return fits;
}

bool dump_name_next(char path[PATH_MAX], bool *is_numbered) {
    unsigned number = __atomic_add_fetch(&last_number, 1, __ATOMIC_RELAXED);
    *is_numbered = false;
    path[0] = '\0';
    if (!append(path, "%s", start_directory_prefix(dump_name_pattern)) ||
        !append_pattern(path, dump_name_pattern, number, is_numbered))
        return false;
    struct stat status;
    bool has_slash = path[strlen(path) - 1] == '/';
    if (!has_slash && !(stat(path, &status) == 0 && S_ISDIR(status.st_mode)))
        return true;
    return append_pattern(path, has_slash ? DEFAULT_OUT : "/" DEFAULT_OUT, number, is_numbered);
}

void dump_name_unused(void) {
    __atomic_sub_fetch(&last_number, 1, __ATOMIC_RELAXED);
}

void dump_name_restart(void) {
    last_number = 0;
}
