#include "dump/self/timer_dumps.h"

#include "dump/base/clock.h"
#include "dump/runtime/private_heap.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct timer_dump {
    struct timer_dump *newer;
    uint64_t inode, modified_ns;
    char path[];
};

static struct private_heap *heap;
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
    if (!keep)
        return;
    struct private_heap *outer = heap ? private_heap_use(heap) : private_heap_enter(false);
    struct timer_dump *dump = calloc(1, sizeof *dump + path_size);
    heap = private_heap_use(outer);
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

void timer_dumps_disown(void) {
    heap = NULL; // it is not inherited
    count = 0;
}
