#include "tools/base/folders.h"

#include "tools/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Dumps are for their owner and the owner's group. If that is root, everyone may also pass through
// a parent and make files in the folder itself, but not list them. The sticky bit lets only a
// file's owner delete or replace it, as in /tmp.
#define PRIVATE_MODE 0770
#define SHARED_PARENT_MODE 0711
#define SHARED_FOLDER_MODE (S_ISVTX | 0733)

// Gives a folder that is new `added_mode` too, whatever the umask.
static bool make_folder(const char *path, mode_t mode, mode_t added_mode) {
    if (mkdir(path, mode) != 0)
        return errno == EEXIST;
    // Not by name: someone who may write in the parent could have put a link there by now.
    int folder = added_mode ? open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    struct stat status;
    if (folder >= 0 && fstat(folder, &status) == 0 && status.st_uid == geteuid())
        fchmod(folder, (status.st_mode & ALLPERMS) | added_mode);
    if (folder >= 0)
        close(folder);
    return true;
}

static bool make_with_parents(char *path, mode_t mode, bool is_shared) {
    char *slash = path + (*path == '/');
    bool exists = true;
    while (exists && *slash) {
        slash += strcspn(slash, "/");
        char *next = slash + strspn(slash, "/"), separator = *slash;
        mode_t added_mode = !is_shared ? 0 : *next ? SHARED_PARENT_MODE : SHARED_FOLDER_MODE;
        *slash = '\0';
        exists = make_folder(path, mode, added_mode);
        *slash = separator;
        slash = next;
    }
    return exists && access(path, W_OK | X_OK) == 0;
}

bool make_writable_folder(char *path, mode_t mode) {
    return make_with_parents(path, mode, false);
}

bool make_service_folder(char *path) {
    return make_with_parents(path, PRIVATE_MODE, geteuid() == 0);
}

bool is_open_to_other_users(char *path) {
    struct stat status;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        bool is_closed = stat(path, &status) == 0 && !status.st_uid && !status.st_gid &&
                         !(status.st_mode & S_IXOTH);
        *slash = '/';
        if (is_closed)
            return false;
    }
    return stat(path, &status) != 0 || status.st_uid || status.st_gid || status.st_mode & S_IWOTH;
}

char *make_scratch_folder(void) {
    const char *parents[] = {"/dev/shm", getenv("TMPDIR"), "/tmp"};
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        if (!parents[i] || parents[i][0] != '/')
            continue;
        char *folder = format_text("%s/heaptally.XXXXXX", parents[i]);
        if (mkdtemp(folder))
            return folder;
        free(folder);
    }
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void remove_folder(const char *path) {
    nftw(path, remove_entry, 2, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
