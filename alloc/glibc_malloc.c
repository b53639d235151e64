// The calls with which programs tune and question glibc's malloc, given their meaning over
// jemalloc. They take jemalloc's locks, as glibc's take its own, and leave errno alone.
#include "alloc/base/shim.h"
#include "alloc/jemalloc/statistics.h"
#include "dump/base/count_of.h"

#include <errno.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>

#define NEVER_DECAY (-1)

// The whole heap is shown as glibc's main arena, with no block in a mapping of its own.
static struct mallinfo2 describe_heap(void) {
    struct jemalloc_counters counters;
    jemalloc_ask_counters(&counters);
    size_t unreturned = counters.dirty_bytes + counters.muzzy_bytes;
    struct mallinfo2 heap = {
        .arena = counters.active_bytes + unreturned,
        .uordblks = counter_less(jemalloc_held_bytes(&counters), counters.spare_bytes),
        .fsmblks = counters.cached_bytes,
        .keepcost = unreturned,
    };
    heap.fordblks = heap.arena - heap.uordblks;
    return heap;
}

EXPORTED struct mallinfo2 mallinfo2(void) {
    return describe_heap();
}

// The older form, whose figures wrap past 2 GiB as glibc's do.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
EXPORTED struct mallinfo mallinfo(void) {
    struct mallinfo2 heap = describe_heap();
    return (struct mallinfo){.arena = (int)heap.arena,
                             .fsmblks = (int)heap.fsmblks,
                             .uordblks = (int)heap.uordblks,
                             .fordblks = (int)heap.fordblks,
                             .keepcost = (int)heap.keepcost};
}
ALSO_EXPORTED_AS(mallinfo, __libc_mallinfo);

// `pad` is what glibc may keep at the top of its heap. jemalloc's heap has no top.
EXPORTED int malloc_trim(size_t pad) {
    (void)pad;
    je_mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
    bool has_any = describe_heap().keepcost > 0;
    je_mallctl("arena." JEMALLOC_ALL_ARENAS ".purge", NULL, NULL, NULL, 0);
    return has_any;
}

static ssize_t configured_decay(void) {
    ssize_t milliseconds = 0;
    je_mallctl("opt.dirty_decay_ms", &milliseconds, &(size_t){sizeof milliseconds}, NULL, 0);
    return milliseconds;
}

// Sets how long free pages are kept, in the arenas that exist and in those to come.
static void set_decay(ssize_t milliseconds) {
    unsigned arenas = 0;
    size_t mib[3], length = 3;
    je_mallctl("arenas.dirty_decay_ms", NULL, NULL, &milliseconds, sizeof milliseconds);
    je_mallctl("arenas.narenas", &arenas, &(size_t){sizeof arenas}, NULL, 0);
    if (je_mallctlnametomib("arena.0.dirty_decay_ms", mib, &length) == 0)
        for (mib[1] = 0; mib[1] < arenas; mib[1]++)
            je_mallctlbymib(mib, length, NULL, NULL, &milliseconds, sizeof milliseconds);
}

// A program that must never wait for a page fault sets M_TRIM_THRESHOLD to -1, so that nothing is
// given back to the kernel. The other parameters tune parts that jemalloc does not have.
EXPORTED int mallopt(int parameter, int value) {
    static bool keeps_all;
    bool is_to_keep_all = value < 0 || value == INT_MAX;
    if (parameter == M_TRIM_THRESHOLD &&
        __atomic_exchange_n(&keeps_all, is_to_keep_all, __ATOMIC_RELAXED) != is_to_keep_all)
        set_decay(is_to_keep_all ? NEVER_DECAY : configured_decay());
    return 1;
}
ALSO_EXPORTED_AS(mallopt, __libc_mallopt);

// Programs parse the next two, so they keep glibc's form.

EXPORTED void malloc_stats(void) {
    struct mallinfo2 heap = describe_heap();
    static const char *const PARTS[] = {"Arena 0", "Total (incl. mmap)"};
    for (size_t i = 0; i < COUNT_OF(PARTS); i++)
        fprintf(stderr, "%s:\nsystem bytes     = %10zu\nin use bytes     = %10zu\n", PARTS[i],
                heap.arena, heap.uordblks);
    fprintf(stderr, "max mmap regions = %10d\nmax mmap bytes   = %10d\n", 0, 0);
}

static void write_totals(FILE *out, const struct mallinfo2 *heap, bool is_of_process) {
    size_t fast = heap->fsmblks < heap->fordblks ? heap->fsmblks : heap->fordblks;
    fprintf(out,
            "<total type=\"fast\" count=\"0\" size=\"%zu\"/>\n"
            "<total type=\"rest\" count=\"0\" size=\"%zu\"/>\n%s"
            "<system type=\"current\" size=\"%zu\"/>\n<system type=\"max\" size=\"%zu\"/>\n"
            "<aspace type=\"total\" size=\"%zu\"/>\n<aspace type=\"mprotect\" size=\"%zu\"/>\n",
            fast, heap->fordblks - fast,
            is_of_process ? "<total type=\"mmap\" count=\"0\" size=\"0\"/>\n" : "", heap->arena,
            heap->arena, heap->arena, heap->arena);
}

EXPORTED int malloc_info(int options, FILE *out) {
    if (options != 0)
        return EINVAL;
    struct mallinfo2 heap = describe_heap();
    fputs("<malloc version=\"1\">\n<heap nr=\"0\">\n<sizes>\n</sizes>\n", out);
    write_totals(out, &heap, false);
    fputs("</heap>\n", out);
    write_totals(out, &heap, true);
    fputs("</malloc>\n", out);
    return 0;
}
