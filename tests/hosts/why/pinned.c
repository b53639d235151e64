// Two functions keep objects of one size in sparse slabs, with enough stacks between them that a
// dump is written in parts. It prints what jemalloc itself says that each of them pins.
#include "tests/hosts/host.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIZE = 96, COUNT = 60000, DEPTH = 15 };

static void *objects[2][COUNT];
static void *volatile latest;

NAMED static void keep_early(void) {
    for (int i = 0; i < COUNT; i++)
        objects[0][i] = malloc(SIZE);
}

NAMED static void keep_late(void) {
    for (int i = 0; i < COUNT; i++)
        objects[1][i] = malloc(SIZE);
}

NAMED static void branch(int depth) {
    if (!depth) {
        free(latest = malloc(1));
        return;
    }
    branch(depth - 1);
    branch(depth - 1);
}

static void thin_out(void **list, int step) {
    for (int i = 0; i < COUNT; i++) {
        if (i % step) {
            free(list[i]);
            list[i] = NULL;
        }
    }
}

static double pinned_by(void **list) {
    int (*mallctl)(const char *, void *, size_t *, void *, size_t) = dlsym(RTLD_DEFAULT, "mallctl");
    double bytes = 0;
    for (int i = 0; i < COUNT; i++) {
        struct {
            size_t free_count, count, slab_bytes;
        } slab;
        size_t size = sizeof slab;
        if (list[i] && mallctl("experimental.utilization.batch_query", &slab, &size, &list[i],
                               sizeof list[i]) == 0)
            bytes += (double)(SIZE * slab.free_count) / (double)(slab.count - slab.free_count);
    }
    return bytes;
}

int main(void) {
    keep_early();
    branch(DEPTH);
    keep_late();
    thin_out(objects[0], 20);
    thin_out(objects[1], 200);
    printf("%.0f %.0f\n", pinned_by(objects[0]), pinned_by(objects[1]));
    fflush(stdout);
    return getchar() != EOF;
}
