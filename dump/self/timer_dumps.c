#include "dump/self/timer_dumps.h"

#include "dump/base/clock.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct timer_dump {
    struct timer_dump *newer;
    uint64_t inode, modified_ns;
    char path[];
};

static struct timer_dump *oldest, *newest;
static uint64_t count;

// The name may have passed to another dump since.
static void delete_oldest(void) {
    struct timer_dump *dump = oldest;
    struct stat status;
    if (lstat(dump->path, &status) == 0 && status.st_ino == dump->inode &&
        timespec_ns(status.st_mtim) == dump->modified_ns && strcmp(dump->path, newest->path) != 0)
        unlink(dump->path);
    oldest = dump->newer;
    count--;
    free(dump);
}

void timer_dumps_add(const struct dump_file *file, uint64_t keep) {
    size_t path_size = strlen(file->path) + 1;
    struct timer_dump *dump = keep ? calloc(1, sizeof *dump + path_size) : NULL;
    if (!dump)
        return;
    dump->inode = file->status.st_ino;
    dump->modified_ns = timespec_ns(file->status.st_mtim);
    memcpy(dump->path, file->path, path_size);
    *(count ? &newest->newer : &oldest) = dump;
    newest = dump;
    if (++count > keep)
        delete_oldest();
}

// The list is left as it is, since the fork may have come in the middle of a change to it.
void timer_dumps_disown(void) {
    count = 0;
}
