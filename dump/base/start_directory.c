#include "dump/base/start_directory.h"

#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static char directory[PATH_MAX + 1]; // empty if it has no name that can be reached

void start_directory_init(void) {
    if (syscall(SYS_getcwd, directory, PATH_MAX) <= 0 || directory[0] != '/')
        directory[0] = '\0';
    else if (directory[1])
        directory[strlen(directory)] = '/';
}

const char *start_directory_prefix(const char *path) {
    return path[0] == '/' ? "" : directory;
}
