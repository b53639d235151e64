#include "tools/cli/output.h"

#include "dump/profile/heap_profile.h"
#include "dump/profile/pprof_write.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *shown_name = "standard output";
static char *final_path;
static char *volatile temporary_path; // NULL when writing in place

static void remove_temporary(void) {
    if (temporary_path)
        unlink(temporary_path);
}

static void remove_and_end(int number) {
    remove_temporary();
    raise(number); // the handler has been reset
}

static void remove_temporary_at_end(void) {
    static const int ENDINGS[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXFSZ};
    static bool is_arranged;
    if (is_arranged)
        return;
    is_arranged = true;
    atexit(remove_temporary);
    struct sigaction action = {.sa_handler = remove_and_end, .sa_flags = SA_RESETHAND}, old;
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++)
        if (sigaction(ENDINGS[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(ENDINGS[i], &action, NULL);
}

__attribute__((noreturn)) static void die_of_errno(void) {
    die("%s: cannot write: %s", shown_name, strerror(errno));
}

// A report holds what a dump does: labels, and the addresses of a live process.
static mode_t mode_of_new_file(void) {
    mode_t mask = umask(0);
    umask(mask);
    return 0640 & ~mask;
}

// Takes the path over, whose last part is replaced even if it is a link.
static FILE *open_temporary(char *path, mode_t mode) {
    final_path = path;
    int folder_length = basename(final_path) - final_path;
    char *name = format_text("%.*s.heaptally-XXXXXX", folder_length, final_path);
    remove_temporary_at_end();
    int file = mkostemp(name, O_CLOEXEC);
    if (file < 0)
        die_of_errno();
    temporary_path = name;
    fchmod(file, mode); // some file systems have no modes
    return fdopen(file, "w");
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_standard_output(const struct stat *status) {
    struct stat standard;
    return fstat(STDOUT_FILENO, &standard) == 0 && is_same_file(&standard, status);
}

static bool is_binary_file(const char *path) {
    char start[512];
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    size_t size = fread(start, 1, sizeof start, file);
    fclose(file);
    return memchr(start, '\0', size);
}

// A link keeps pointing at the file. realpath follows links that the kernel would refuse to, so its
// result counts only if it is the very file that the kernel has led to.
static FILE *open_replacement(const char *path, const struct stat *status) {
    char *real = access(path, W_OK) == 0 ? realpath(path, NULL) : NULL;
    struct stat found;
    if (!real)
        return NULL;
    if (lstat(real, &found) != 0 || !is_same_file(&found, status))
        die("%s: cannot write: it changed while it was being opened", path);
    // Another user's file does not get to choose who may read ours.
    return open_temporary(real, status->st_uid == geteuid() ? status->st_mode & 0777
                                                            : mode_of_new_file());
}

// Root is refused too, so "Permission denied" would not help. Otherwise returns NULL, with errno
// kept.
static FILE *explain_refused_link(const char *path) {
    struct stat link;
    int error = errno;
    if (error == EACCES && lstat(path, &link) == 0 && S_ISLNK(link.st_mode) &&
        link.st_uid != geteuid())
        die("%s: cannot write: Permission denied. It is another user's link, and "
            "fs.protected_symlinks guards against those; give -o another name",
            path);
    errno = error;
    return NULL;
}

static FILE *open_path(const char *path, enum output_kind kind) {
    struct stat status;
    shown_name = path;
    if (stat(path, &status) != 0)
        return errno == ENOENT ? open_temporary(strdup(path), mode_of_new_file())
                               : explain_refused_link(path);
    if (is_standard_output(&status))
        return stdout;
    if (!S_ISREG(status.st_mode))
        return fopen(path, "we"); // a rename would replace the device or the pipe itself
    // In `report -o dumps/*`, the first dump has become the output, and cannot be taken again.
    if (kind == OUTPUT_TEXT && is_binary_file(path))
        die("%s: will not replace a dump or other binary file with text; give -o another name",
            path);
    return open_replacement(path, &status);
}

FILE *output_open_or_die(const char *path, enum output_kind kind) {
    FILE *out = !path || strcmp(path, "-") == 0 ? stdout : open_path(path, kind);
    if (!out)
        die_of_errno();
    if (kind == OUTPUT_BINARY && isatty(fileno(out)))
        die("will not write a binary file to a terminal; use -o FILE");
    return out;
}

void output_close_or_die(FILE *out) {
    if (fflush(out) != 0 || ferror(out) || (out != stdout && fclose(out) != 0))
        die_of_errno();
    char *temporary = temporary_path;
    if (temporary && rename(temporary, final_path) != 0)
        die_of_errno();
    temporary_path = NULL;
    free(temporary);
    free(final_path);
    final_path = NULL;
    shown_name = "standard output";
}

static int write_to_stream(void *stream, const void *bytes, size_t size) {
    return fwrite(bytes, 1, size, stream) == size ? 0 : -1;
}

void output_profile_or_die(FILE *out, const struct profile *profile) {
    if (pprof_write(profile, write_to_stream, out) != 0)
        die_of_errno();
}

char *output_unused_name(const char *prefix, const struct profile *profile) {
    const char *program = profile_fact(profile, FACT_PROGRAM),
               *pid = profile_fact(profile, FACT_PID);
    if (!pid && profile_fact(profile, FACT_RUN)) { // the sum of a service's processes
        program = program ?: "service";
        pid = "all";
    }
    struct stat status;
    for (unsigned number = 1;; number++) {
        char *name = format_text("%s.%.100s.%.20s.%u.pb.gz", prefix, program ?: "unknown",
                                 pid ?: "0", number);
        for (char *at = name; *at; at++)
            if (*at == '/' || (unsigned char)*at <= ' ')
                *at = '_';
        if (lstat(name, &status) != 0)
            return name;
        free(name);
    }
}
