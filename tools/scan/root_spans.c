#include "tools/scan/root_spans.h"

#include "tools/base/memory.h"

#include <string.h>
#include <sys/param.h>

static int by_start(const void *left, const void *right) {
    const struct root_span *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void add_part(root_spans *spans, const struct root_span *whole, uint64_t start,
                     uint64_t limit) {
    if (start >= limit || whole->kind == ROOT_NONE)
        return;
    struct root_span *part = APPEND(*spans);
    *part = *whole;
    part->start = start;
    part->limit = limit;
}

// Where `covers` lie over the spans, they take their place. It empties `covers`.
static void overlay(root_spans *spans, root_spans *covers) {
    SORT(*covers, by_start);
    root_spans result = {0};
    size_t next = 0;
    ARRAY_EACH (span, *spans) {
        uint64_t at = span->start;
        for (; next < covers->count && covers->items[next].start < span->limit; next++) {
            const struct root_span *cover = &covers->items[next];
            add_part(&result, span, at, cover->start);
            at = MAX(at, cover->start);
            add_part(&result, cover, at, MIN(cover->limit, span->limit));
            at = MAX(at, cover->limit);
            if (cover->limit > span->limit)
                break;
        }
        add_part(&result, span, at, span->limit);
    }
    free(spans->items);
    *spans = result;
    covers->count = 0;
}

static void add_regions(root_spans *spans, const struct address_space *space) {
    ARRAY_EACH (region, space->regions) {
        // A JIT may map its code from a file that lives in memory.
        bool is_anonymous = !region->path || strncmp(region->path, "/memfd:", 7) == 0;
        if (region->is_writable || is_anonymous)
            *APPEND(*spans) =
                (struct root_span){region->start, region->limit,
                                   region->is_executable && is_anonymous ? ROOT_CODE : ROOT_MAPPING,
                                   .name = region->path};
    }
}

static void add_holes(root_spans *holes, struct target *target, const struct heap_map *map) {
    ARRAY_EACH (span, map->spans)
        *APPEND(*holes) = (struct root_span){span->start, span->limit, .kind = ROOT_NONE};
    ARRAY_EACH (span, map->metadata)
        *APPEND(*holes) = (struct root_span){span->start, span->limit, .kind = ROOT_NONE};
    uint64_t ledger = target->ledger_address;
    uint64_t size_bytes =
        memory_word(&target->memory, ledger + offsetof(struct ledger_header, size_bytes));
    *APPEND(*holes) =
        (struct root_span){ledger, ledger + MIN(size_bytes, LEDGER_MAX_BYTES), .kind = ROOT_NONE};
}

static void add_kernel_data(root_spans *spans, const char *name, const uint64_t *words,
                            size_t count) {
    if (count)
        *APPEND(*spans) = (struct root_span){
            .limit = count * sizeof *words, .kind = ROOT_KERNEL, .name = name, .words = words};
}

root_spans find_root_spans(struct target *target, const struct address_space *space,
                           const struct heap_map *map, const struct modules *modules,
                           struct span ours) {
    root_spans spans = {0}, covers = {0};
    add_regions(&spans, space);
    ARRAY_EACH (module, modules->list)
        *APPEND(covers) =
            (struct root_span){module->data_start, module->limit, .kind = ROOT_GLOBAL};
    overlay(&spans, &covers);
    add_thread_spans(&covers, target, space, map, modules);
    overlay(&spans, &covers);
    ARRAY_EACH (thread, space->threads)
        if (thread->made_stack_start)
            *APPEND(covers) = (struct root_span){roundup(thread->made_stack_start, 8),
                                                 thread->stack_pointer, .kind = ROOT_DEAD_STACK};
    overlay(&spans, &covers);
    add_holes(&covers, target, map);
    *APPEND(covers) = (struct root_span){ours.start, ours.limit, .kind = ROOT_NONE};
    overlay(&spans, &covers);
    free(covers.items);

    ARRAY_EACH (thread, space->threads)
        *APPEND(spans) = (struct root_span){.limit = sizeof thread->registers,
                                            .kind = ROOT_REGISTERS,
                                            .thread_id = thread->id,
                                            .name = thread->name,
                                            .words = thread->registers};
    add_kernel_data(&spans, "epoll data", space->epoll_data.items, space->epoll_data.count);
    add_kernel_data(&spans, "timer data", space->timer_data.items, space->timer_data.count);
    return spans;
}

static char *name_thread_part(const char *part, const struct root_span *span,
                              const struct address_space *space) {
    if (!span->thread_id)
        return format_text("%s of a thread that has ended", part);
    if (span->thread_id == space->main_thread)
        return format_text("%s of the main thread", part);
    if (span->name && span->name[0])
        return format_text("%s of thread %d (%s)", part, span->thread_id, span->name);
    return format_text("%s of thread %d", part, span->thread_id);
}

static char *name_thread_local(const struct root_span *span, uint64_t address,
                               const struct address_space *space, const struct modules *modules) {
    char *variable = modules_name_thread_local(modules, address - span->program_locals);
    char *name = variable ? format_text("%s (thread-local)", variable)
                          : name_thread_part("thread-locals", span, space);
    free(variable);
    return name;
}

char *name_root(const struct root_span *span, uint64_t address, const struct address_space *space,
                struct modules *modules) {
    switch (span->kind) {
    case ROOT_GLOBAL:
        return modules_name_global(modules, modules_find(modules, span->start), address);
    case ROOT_THREAD_LOCAL:
        return name_thread_local(span, address, space, modules);
    case ROOT_STACK:
        return name_thread_part("stack", span, space);
    case ROOT_REGISTERS:
        return name_thread_part("registers", span, space);
    case ROOT_KERNEL:
        return strdup(span->name);
    case ROOT_CODE:
        return format_text("generated code");
    default:
        return span->name ? format_text("mapping of %s", span->name)
                          : format_text(ANONYMOUS_MAPPING);
    }
}
