#include "tools/base/folders.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool make_folder(const char *path, mode_t mode) {
    return mkdir(path, mode) == 0 || errno == EEXIST;
}

bool make_writable_folder(char *path, mode_t mode) {
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        bool exists = make_folder(path, mode);
        *slash = '/';
        if (!exists)
            return false;
    }
    return make_folder(path, mode) && access(path, W_OK | X_OK) == 0;
}
