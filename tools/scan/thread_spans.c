// A thread's memory is its stack, and above that its thread-locals and glibc's control block, by
// which it is found here. On x86-64 the block comes last, and on aarch64 the thread-locals do.
#include "tools/scan/root_spans.h"

#include "dump/base/units.h"
#include "tools/base/memory.h"
#include "tools/proc/thread_block.h"

#include <sys/param.h>

// The block is at least so long. Its thread id is cleared when the thread ends.
#if defined(__x86_64__)
enum { CONTROL_BLOCK_BYTES = 2304, CONTROL_BLOCK_TID = 720, LOCALS_COME_LAST = false };
#else
enum { CONTROL_BLOCK_BYTES = 1792, CONTROL_BLOCK_TID = 208, LOCALS_COME_LAST = true };
#endif
enum { LOCALS_ALIGNMENT = 64, SEARCH_BYTES = 8192 };

#define USUAL_STACK_BYTES (8 * MIB)
// How far from jemalloc's thread state the block is sought. Only the program's own
// thread-locals lie between them, as the library is loaded first.
#define MOST_THREAD_LOCAL_BYTES (256 * KIB)

struct control_block {
    uint64_t address;
    struct span stack; // with the thread-locals and the block; empty for the main thread
    pid_t tid;
    bool is_released; // it has been joined, or has ended while detached
};

struct search {
    struct target *target;
    const struct address_space *space;
    uint64_t thread_local_bytes, program_local_bytes; // of all modules, and of the program alone
    ARRAY(struct control_block) blocks;
};

// How far below the top of a thread's memory its block may start.
static uint64_t block_depth(const struct search *search) {
    return SEARCH_BYTES + (LOCALS_COME_LAST ? search->thread_local_bytes : 0);
}

// The block records its own stack as a start and a size, at an offset that varies with glibc.
static bool read_control_block(struct search *search, uint64_t address,
                               struct control_block *block) {
    uint64_t words[CONTROL_BLOCK_BYTES / 8];
    if (!memory_read(&search->target->memory, address, words, sizeof words) ||
        !is_thread_block(&words[CONTROL_BLOCK_TID / 8], address + CONTROL_BLOCK_TID))
        return false;
    *block = (struct control_block){address, .tid = (pid_t)words[CONTROL_BLOCK_TID / 8],
                                    .is_released =
                                        words[(CONTROL_BLOCK_TID + THREAD_BLOCK_STATE_AT) / 8] &
                                        THREAD_BLOCK_RELEASED};
    for (size_t i = CONTROL_BLOCK_TID / 8; i + 1 < COUNT_OF(words); i++) {
        uint64_t start = words[i], limit = start + words[i + 1];
        if (start && start % KIB == 0 && start < address && limit - address < block_depth(search) &&
            limit - address >= CONTROL_BLOCK_BYTES)
            block->stack = (struct span){start, limit};
    }
    return true;
}

// Adds the first control block with its mark in the SEARCH_BYTES from `start`. Returns it, or NULL.
static const struct control_block *find_block(struct search *search, uint64_t start) {
    uint64_t words[SEARCH_BYTES / 8];
    struct control_block block;
    start = roundup(start, sizeof *words);
    uint64_t limit = start + sizeof words;
    for (uint64_t size; (size = search->target->find_stored(search->target, &start, limit));
         start += size) {
        if (!memory_read(&search->target->memory, start, words, size))
            break;
        for (uint64_t at = 0; at + sizeof *words <= size; at += sizeof *words)
            if (words[at / 8] == THREAD_BLOCK_MARK &&
                read_control_block(search, start + at - THREAD_BLOCK_MARK_AT - CONTROL_BLOCK_TID,
                                   &block)) {
                *APPEND(search->blocks) = block;
                return &search->blocks.items[search->blocks.count - 1];
            }
    }
    return NULL;
}

static int by_address(const void *left, const void *right) {
    const struct control_block *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static const struct control_block *find_block_below(struct search *search, uint64_t top,
                                                    uint64_t depth) {
    const struct control_block *block = NULL;
    for (uint64_t passed = 0; !block && passed < depth; passed += SEARCH_BYTES)
        block = find_block(search, top - passed - SEARCH_BYTES);
    return block;
}

static void find_blocks(struct search *search, const struct heap_map *map) {
    ARRAY_EACH (region, search->space->regions) {
        // Stacks with no guard page between them make one mapping.
        for (uint64_t top = region->limit;
             !region->path && region->is_writable && top >= region->start + SEARCH_BYTES;) {
            const struct control_block *block = find_block_below(search, top, block_depth(search));
            top = block ? block->stack.start : 0;
        }
    }
    ARRAY_EACH (state, map->metadata) {
        if (state->limit - state->start >= SEARCH_BYTES) // it is no thread's state
            continue;
        if (LOCALS_COME_LAST)
            find_block_below(search, state->start, MOST_THREAD_LOCAL_BYTES);
        else
            for (uint64_t passed = 0;
                 passed < MOST_THREAD_LOCAL_BYTES && !find_block(search, state->limit + passed);)
                passed += SEARCH_BYTES;
    }
    SORT(search->blocks, by_address);
}

static int compare_with_region(const void *key, const void *item) {
    uint64_t address = *(const uint64_t *)key;
    const struct region *region = item;
    return address < region->start ? -1 : address >= region->limit;
}

static bool runs_on(const struct scanned_thread *thread, struct span stack) {
    return thread->stack_pointer >= stack.start && thread->stack_pointer < stack.limit;
}

// The ids in control blocks are those of the process's own namespace, so they are the last resort.
static const struct scanned_thread *find_thread(const struct address_space *space,
                                                struct span stack, pid_t id) {
    const struct scanned_thread *with_id = NULL;
    ARRAY_EACH (thread, space->threads) {
        if (runs_on(thread, stack))
            return thread;
        with_id = thread->id == id ? thread : with_id;
    }
    return with_id;
}

static void add_span(root_spans *spans, struct root_span span, uint64_t start, uint64_t limit,
                     enum root_kind kind) {
    span.start = start;
    span.limit = limit;
    span.kind = kind;
    if (start < limit)
        *APPEND(*spans) = span;
}

// A fiber's stack may be a part of the thread's own, with frames in use below it.
static uint64_t lowest_in_use(const struct address_space *space, struct span stack,
                              const struct scanned_thread *thread) {
    if (thread && runs_on(thread, stack) && !thread->made_stack_start)
        return thread->stack_pointer / 8 * 8;
    uint64_t lowest = stack.limit;
    ARRAY_EACH (departure, space->departures)
        if (thread && thread->made_stack_start && *departure >= stack.start)
            lowest = MIN(lowest, *departure);
    return lowest < stack.limit ? lowest : stack.start;
}

static void add_stack(root_spans *spans, const struct address_space *space, struct root_span whose,
                      struct span stack, const struct scanned_thread *thread) {
    uint64_t live = lowest_in_use(space, stack, thread);
    add_span(spans, whose, stack.start, live, ROOT_DEAD_STACK);
    add_span(spans, whose, live, stack.limit, ROOT_STACK);
}

// At an exit the kernel has cleared the ids of the threads that it ended. If one of those left no
// stack pointer, any stack may be its.
static bool may_hide_thread(const struct search *search) {
    bool has_unplaced = false;
    ARRAY_EACH (thread, search->space->threads)
        has_unplaced |= !thread->stack_pointer;
    return has_unplaced && search->target->kind == TARGET_EXITING;
}

// On aarch64 the block, whose size varies with glibc, is followed by a pointer to a table of each
// module's thread-locals. The first module's, which are the program's if it has any, come right
// after.
static uint64_t find_first_locals(const struct search *search, uint64_t block) {
    enum { MOST_GROWTH = 1024, FIRST_ENTRY_AT = 16, MOST_PADDING = 4096 };
    const struct memory_source *memory = &search->target->memory;
    uint64_t start = block + CONTROL_BLOCK_BYTES, table, locals;
    for (uint64_t at = start; at < start + MOST_GROWTH; at += 16)
        if (memory_read(memory, at, &table, sizeof table) && table &&
            memory_read(memory, table + FIRST_ENTRY_AT, &locals, sizeof locals) && locals > at &&
            locals - at <= MOST_PADDING)
            return locals;
    return start + MOST_GROWTH;
}

struct thread_layout {
    struct span stack, locals, block;
    uint64_t program_locals;
};

static struct thread_layout layout_of(const struct search *search,
                                      const struct control_block *block) {
    struct span whole = block->stack;
    if (LOCALS_COME_LAST) {
        uint64_t locals = find_first_locals(search, block->address);
        return (struct thread_layout){{whole.start, block->address},
                                      {locals, whole.limit ?: locals + search->thread_local_bytes},
                                      {block->address, locals},
                                      locals};
    }
    uint64_t locals =
        block->address - MIN(search->thread_local_bytes, block->address - whole.start);
    return (struct thread_layout){
        {whole.start, locals},
        {locals, block->address},
        {block->address, whole.limit ?: block->address + CONTROL_BLOCK_BYTES},
        block->address - search->program_local_bytes};
}

static void add_block_spans(root_spans *spans, const struct search *search,
                            const struct control_block *block) {
    bool is_main = !block->stack.limit;
    pid_t id = is_main ? search->space->main_thread : MAX(block->tid, 0);
    const struct scanned_thread *thread = find_thread(search->space, block->stack, id);
    struct thread_layout parts = layout_of(search, block);
    struct root_span whose = {.thread_id = thread ? thread->id : id,
                              .program_locals = parts.program_locals,
                              .name = thread ? thread->name : NULL};
    bool has_ended = !whose.thread_id && !may_hide_thread(search);
    if (has_ended)
        add_span(spans, whose, parts.stack.start, parts.stack.limit, ROOT_DEAD_STACK);
    else if (!is_main)
        add_stack(spans, search->space, whose, parts.stack, thread);
    add_span(spans, whose, parts.locals.start, parts.locals.limit,
             has_ended ? ROOT_DEAD_STACK : ROOT_THREAD_LOCAL);
    // Once a thread is released, glibc has no use for its argument and its result, but only for the
    // table of its thread-locals. The block's first two words lead to that, or on aarch64 its last.
    struct span spent = {parts.block.limit, parts.block.limit};
    if (has_ended && block->is_released)
        spent = LOCALS_COME_LAST
                    ? (struct span){block->address, block->address + CONTROL_BLOCK_BYTES}
                    : (struct span){block->address + 2 * sizeof(uint64_t), parts.block.limit};
    add_span(spans, whose, parts.block.start, spent.start, ROOT_THREAD_LOCAL);
    add_span(spans, whose, spent.start, spent.limit, ROOT_DEAD_STACK);
    add_span(spans, whose, spent.limit, parts.block.limit, ROOT_THREAD_LOCAL);
}

// A thread on a stack of the program's own making. What lies below may be other stacks.
static void add_unknown_stack(root_spans *spans, const struct search *search,
                              const struct scanned_thread *thread) {
    const struct address_space *space = search->space;
    ARRAY_EACH (block, search->blocks)
        if (runs_on(thread, block->stack))
            return;
    const struct region *region =
        bsearch(&thread->stack_pointer, space->regions.items, space->regions.count, sizeof *region,
                compare_with_region);
    uint64_t start = thread->stack_pointer / 8 * 8;
    if (region && !region->is_main_stack && !region->path)
        add_span(spans, (struct root_span){.thread_id = thread->id, .name = thread->name}, start,
                 MIN(region->limit, start + USUAL_STACK_BYTES), ROOT_STACK);
}

void add_thread_spans(root_spans *spans, struct target *target, const struct address_space *space,
                      const struct heap_map *map, const struct modules *modules) {
    struct search search = {.target = target, .space = space};
    ARRAY_EACH (module, modules->list) {
        search.thread_local_bytes += roundup(module->thread_local_bytes, LOCALS_ALIGNMENT);
        if (module->is_program)
            search.program_local_bytes = module->thread_local_bytes;
    }
    find_blocks(&search, map);
    uint64_t previous = 0;
    ARRAY_EACH (block, search.blocks) {
        if (block->address != previous)
            add_block_spans(spans, &search, block);
        previous = block->address;
    }
    ARRAY_EACH (region, space->regions) {
        struct span stack = {region->start, region->limit};
        if (region->is_main_stack)
            add_stack(spans, space, (struct root_span){.thread_id = space->main_thread}, stack,
                      find_thread(space, stack, space->main_thread));
    }
    for (size_t i = 0; space->regions.count && i < space->threads.count; i++)
        add_unknown_stack(spans, &search, &space->threads.items[i]);
    free(search.blocks.items);
}
