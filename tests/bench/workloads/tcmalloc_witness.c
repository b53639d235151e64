// Preloaded before tcmalloc, this counts the stacks that its sampler takes. tcmalloc itself
// reports only live samples, and most workloads end with none.
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>

#define GET_STACK_TRACE "_Z13GetStackTracePPvii"
#define SKIPPED_BY_SAMPLER 1 // the record of the heap's growth skips 3

static atomic_long samples, frames;

int get_stack_trace(void **stack, int capacity, int skipped) __asm__(GET_STACK_TRACE);

int get_stack_trace(void **stack, int capacity, int skipped) {
    int (*real)(void **, int, int);
    *(void **)&real = dlsym(RTLD_NEXT, GET_STACK_TRACE);
    int depth = real(stack, capacity, skipped + 1);
    if (skipped == SKIPPED_BY_SAMPLER) {
        samples++;
        frames += depth;
    }
    return depth;
}

__attribute__((destructor)) static void write_counts(void) {
    FILE *file = fopen("tcmalloc.counts", "w");
    if (file) {
        fprintf(file, "%ld %ld\n", (long)samples, (long)frames);
        fclose(file);
    }
}
