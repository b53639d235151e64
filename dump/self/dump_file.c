#include "dump/self/dump_file.h"

#include "dump/base/quiet_write.h"
#include "dump/self/dump_name.h"
#include "sampler/ledger/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// A dump holds labels, and addresses in a process that may still run.
#define DUMP_MODE 0640

static int write_piece(void *descriptor, const void *bytes, size_t size) {
    return quiet_write(*(int *)descriptor, bytes, size);
}

// Renaming over /dev/null, or over the link /dev/stdout, would break the machine for everyone.
static int check_replaceable(struct dump_file *file) {
    struct stat status;
    if (lstat(file->path, &status) != 0 || S_ISREG(status.st_mode))
        return 0;
    if (!S_ISLNK(status.st_mode))
        return S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    char target[sizeof "/proc/"] = "";
    bool is_descriptor =
        readlink(file->path, target, sizeof target - 1) > 0 && strcmp(target, "/proc/") == 0;
    return is_descriptor ? EINVAL : 0;
}

static int fill(int descriptor, struct dump_content content, struct dump_file *file) {
    int error = content.write(content.subject, write_piece, &descriptor);
    return error ? error : fstat(descriptor, &file->status) == 0 ? 0 : errno;
}

// A file with no name yet goes away by itself if the process is killed or leaves in the meantime.
// Returns EOPNOTSUPP where the file system or a missing /proc does not allow one.
static int write_nameless(struct dump_content content, int folder_length, struct dump_file *file) {
    char *folder, link[64];
    if (asprintf(&folder, "%.*s.", folder_length, file->path) < 0)
        return ENOMEM;
    int descriptor = open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, DUMP_MODE);
    free(folder);
    if (descriptor < 0)
        return EOPNOTSUPP;
    int error = fill(descriptor, content, file);
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", descriptor);
    if (!error && linkat(AT_FDCWD, link, AT_FDCWD, file->temporary_path, AT_SYMLINK_FOLLOW) != 0)
        error = EOPNOTSUPP;
    return close(descriptor) != 0 && !error ? errno : error;
}

static int write_named(struct dump_content content, struct dump_file *file) {
    int descriptor = open(file->temporary_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DUMP_MODE);
    if (descriptor < 0)
        return errno;
    int error = fill(descriptor, content, file);
    return close(descriptor) != 0 && !error ? errno : error;
}

static int write_temporary(struct dump_content content, struct dump_file *file) {
    static unsigned count;
    const char *slash = strrchr(file->path, '/');
    int folder_length = slash ? (int)(slash + 1 - file->path) : 0;
    int length = snprintf(file->temporary_path, sizeof file->temporary_path,
                          "%.*s.heaptally.%016" PRIx64 ".%u.tmp", folder_length, file->path,
                          ledger->run, __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED));
    if (length < 0 || (size_t)length >= sizeof file->temporary_path)
        return ENAMETOOLONG;
    int error = write_nameless(content, folder_length, file);
    if (error == EOPNOTSUPP)
        error = write_named(content, file);
    if (error && error != EEXIST)
        unlink(file->temporary_path);
    return error;
}

static int rename_to_free_name(struct dump_file *file) {
    if (renameat2(AT_FDCWD, file->temporary_path, AT_FDCWD, file->path, RENAME_NOREPLACE) == 0)
        return 0;
    // NFS and others have no such rename, but refuse a link to a name that is taken.
    if ((errno != EINVAL && errno != ENOSYS) || link(file->temporary_path, file->path) != 0)
        return errno;
    unlink(file->temporary_path);
    return 0;
}

static int give_name(struct dump_file *file, bool is_numbered) {
    if (!is_numbered)
        return rename(file->temporary_path, file->path) == 0 ? 0 : errno;
    int error;
    while ((error = rename_to_free_name(file)) == EEXIST)
        if (!dump_name_next(file->path, &is_numbered))
            return ENAMETOOLONG;
    return error;
}

int dump_file_write(struct dump_content content, const char *path, struct dump_file *file) {
    bool is_numbered = false;
    bool fits =
        path ? (size_t)snprintf(file->path, sizeof file->path, "%s", path) < sizeof file->path
             : dump_name_next(file->path, &is_numbered);
    int error = !fits ? ENAMETOOLONG : is_numbered ? 0 : check_replaceable(file);
    if (!error && !(error = write_temporary(content, file)) &&
        (error = give_name(file, is_numbered)))
        unlink(file->temporary_path);
    if (!error)
        return 0;
    if (!path)
        dump_name_unused();
    errno = error;
    return -1;
}
