#include "sampler/ledger/ledger.h"

#include "sampler/os/pages.h"

#include <string.h>
#include <sys/mman.h>

struct ledger_header *ledger;

__attribute__((aligned(SMALLEST_PAGE))) struct ledger_anchor ledger_anchor = {
    .magic = LEDGER_ANCHOR_MAGIC,
    .own_address = (uintptr_t)&ledger_anchor,
};

static struct lock growth_lock; // guards these, and the header's size_bytes
static size_t reserved_bytes, open_bytes, committed_bytes;
static bool is_file_backed;
static uint64_t refused_at_ns;

void ledger_use_coarse_clock(void) {
    if (ledger)
        ledger_set_flag(LEDGER_COARSE_CLOCK);
}

uint64_t ledger_clock_ns(void) {
    bool is_coarse = SHARED(ledger->flags) & LEDGER_COARSE_CLOCK;
    uint64_t now = clock_ns(is_coarse ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC);
    // A child in a new time namespace may find the clock behind its parent's.
    return now > ledger->started_clock_ns ? now - ledger->started_clock_ns : 0;
}

// Makes one more step of the reserved addresses usable. Those beyond stay out of core dumps, and
// stay PROT_NONE, or a program that calls mlockall would make them all resident.
static bool open_step(char *base) {
    if (!pages_protect(base + open_bytes, LEDGER_STEP_BYTES, PROT_READ | PROT_WRITE))
        return false;
    pages_advise(base + open_bytes, LEDGER_STEP_BYTES, MADV_DODUMP);
    open_bytes += LEDGER_STEP_BYTES;
    return true;
}

// The ledger may take three quarters of the cap, and the indexes outside it the rest.
static size_t share_of(uint64_t cap_bytes) {
    return cap_bytes / 4 * 3 / LEDGER_STEP_BYTES * LEDGER_STEP_BYTES;
}

bool ledger_create(uint64_t cap_bytes) {
    reserved_bytes = share_of(cap_bytes);
    char *base = pages_map_at(NULL, reserved_bytes, PROT_NONE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (!base)
        return false;
    pages_advise(base, reserved_bytes, MADV_DONTDUMP);
    if (!open_step(base)) {
        pages_unmap(base, reserved_bytes);
        return false;
    }
    struct ledger_header *header = (struct ledger_header *)base;
    header->version = LEDGER_VERSION;
    header->size_bytes = LEDGER_BLOCK_BYTES;
    header->cap_bytes = cap_bytes;
    header->started_ns = clock_ns(CLOCK_REALTIME);
    header->started_clock_ns = clock_ns(CLOCK_MONOTONIC);
    memcpy(header->magic, LEDGER_MAGIC, sizeof header->magic);
    ledger = header;
    return true;
}

// The last step is made longer where it lies, which needs no descriptor for a ledger in a file.
static bool reserve_more(size_t added_bytes) {
    char *end = (char *)ledger + reserved_bytes;
    if (!pages_extend(end - LEDGER_STEP_BYTES, LEDGER_STEP_BYTES, LEDGER_STEP_BYTES + added_bytes))
        return false;
    pages_protect(end, added_bytes, PROT_NONE);
    pages_advise(end, added_bytes, MADV_DONTDUMP);
    return true;
}

void ledger_change_cap(uint64_t cap_bytes) {
    while (share_of(cap_bytes) < open_bytes ||
           cap_bytes - share_of(cap_bytes) < ledger->index_bytes)
        cap_bytes += LEDGER_STEP_BYTES;
    // Other mappings may have taken some of the addresses that were given up.
    while (share_of(cap_bytes) > reserved_bytes &&
           !reserve_more(share_of(cap_bytes) - reserved_bytes))
        cap_bytes = ledger->cap_bytes + (cap_bytes - ledger->cap_bytes) / 4 * 3;
    size_t kept_bytes = share_of(cap_bytes);
    if (kept_bytes < reserved_bytes)
        pages_unmap((char *)ledger + kept_bytes, reserved_bytes - kept_bytes);
    reserved_bytes = kept_bytes;
    SHARE(ledger->cap_bytes, cap_bytes);
}

// A file's pages get their storage now, when a full disk is an error and not yet a SIGBUS.
static bool make_writable(size_t end) {
    if (end > open_bytes && !open_step((char *)ledger))
        return false;
    for (; is_file_backed && committed_bytes < end; committed_bytes += SMALLEST_PAGE)
        if (!pages_commit((char *)ledger + committed_bytes))
            return false;
    return true;
}

static struct ledger_block *add_block_locked(enum ledger_kind kind, size_t limit) {
    size_t start = ledger->size_bytes, end = start + LEDGER_BLOCK_BYTES;
    // After a refusal, asking again for every sample would cost a failing page fault each time.
    if (end > limit || (refused_at_ns && ledger_clock_ns() < refused_at_ns + NS_PER_SECOND))
        return NULL;
    if (!make_writable(end)) {
        refused_at_ns = ledger_clock_ns() + 1;
        ledger_set_flag(LEDGER_STORAGE_REFUSED);
        return NULL;
    }
    struct ledger_block *block = (struct ledger_block *)((char *)ledger + start);
    *block = (struct ledger_block){kind, ledger_record_bytes(kind), sizeof *block};
    SHARE(ledger->size_bytes, end);
    return block;
}

void *ledger_reserve(struct ledger_appender *appender, enum ledger_kind kind, size_t size,
                     enum ledger_priority priority) {
    struct ledger_block *block = appender->block;
    if (!block || block->used_bytes + ledger_round_up(size) > LEDGER_BLOCK_BYTES) {
        lock_take(&growth_lock);
        block = add_block_locked(kind, priority == LEDGER_ESSENTIAL ? reserved_bytes
                                                                    : reserved_bytes / 4 * 3);
        lock_release(&growth_lock);
        if (!block)
            return NULL;
        appender->block = block;
    }
    return (char *)block + block->used_bytes;
}

void ledger_publish(struct ledger_appender *appender, size_t size) {
    SHARE(appender->block->used_bytes, appender->block->used_bytes + ledger_round_up(size));
}

void *ledger_map_index(size_t size) {
    if (SHARED(ledger->index_bytes) + size > ledger->cap_bytes - reserved_bytes)
        return NULL;
    uint64_t total = __atomic_add_fetch(&ledger->index_bytes, size, __ATOMIC_RELAXED);
    void *index = total <= ledger->cap_bytes - reserved_bytes ? pages_map(size) : NULL;
    if (!index)
        ledger_count(&ledger->index_bytes, -size);
    return index;
}

void ledger_unmap_index(void *index, size_t size) {
    pages_unmap(index, size);
    ledger_count(&ledger->index_bytes, -size);
}

bool ledger_grow_index(void *array, size_t *size) {
    size_t grown_size = *size ? *size * 2 : SMALLEST_PAGE;
    void *old, *grown = ledger_map_index(grown_size);
    if (!grown)
        return false;
    memcpy(&old, array, sizeof old);
    memcpy(array, &grown, sizeof grown);
    if (old) {
        memcpy(grown, old, *size);
        ledger_unmap_index(old, *size);
    }
    *size = grown_size;
    return true;
}

void ledger_set_flag(enum ledger_flag flag) {
    if (!(SHARED(ledger->flags) & flag))
        __atomic_fetch_or(&ledger->flags, flag, __ATOMIC_RELAXED);
}

size_t ledger_reserved_bytes(void) {
    return reserved_bytes;
}

size_t ledger_open_bytes(void) {
    return open_bytes;
}

void ledger_set_file_backed(bool is_file) {
    is_file_backed = is_file;
    committed_bytes = ledger->size_bytes;
}

bool ledger_growth_lock_is_stuck(void) {
    return lock_is_stuck(&growth_lock);
}
