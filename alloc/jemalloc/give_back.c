#include "alloc/jemalloc/give_back.h"

#include "sampler/ledger/ledger.h"
#include "sampler/os/loaded_symbols.h"

#include <sys/types.h>

// A threshold of 32 MiB would miss glibc's largest block by one size class, and one of 64 MiB makes
// a growing realloc slower.
#define OVERSIZE_BYTES (40 * MIB)

// Free pages that may stay. A heap that has come back after we gave its pages away is likely to do
// so again, so it may keep 64 MiB, and the quarter more that size classes can add. Backing off by
// time instead would leave a second spike resident for good.
#define KEPT_BYTES (16 * MIB)
#define KEPT_BYTES_AFTER_COMEBACK (80 * MIB)
#define COMEBACK_BYTES (8 * MIB)
// A large heap rises and falls by more than that all day, so this share of it may stay too.
#define KEPT_SHARE 4

// jemalloc's default is 10 s. An arena with any other time than this one got it from MALLOC_CONF,
// mallctl or mallopt, and is left to it.
#define UNCHOSEN_DECAY_MS 10001

// jemalloc's private names, which are the same in every version that the build accepts. mallctl
// would take a lock that jemalloc may hold when it calls free, and gathers every statistic for the
// sake of one.
#pragma GCC visibility push(hidden)
extern void *je_arenas[];
extern unsigned je_narenas_auto;
extern size_t je_sz_pind2sz_tab[]; // the first is jemalloc's page size
extern size_t je_opt_oversize_threshold, je_oversize_threshold;
extern ssize_t je_opt_dirty_decay_ms;
extern bool je_opt_background_thread;
void je_arena_basic_stats_merge(void *thread, void *arena, unsigned *threads, const char **dss,
                                ssize_t *dirty_decay_ms, ssize_t *muzzy_decay_ms,
                                size_t *active_pages, size_t *dirty_pages, size_t *muzzy_pages);
void je_arena_decay(void *thread, void *arena, bool is_background_thread, bool purges_all);
#pragma GCC visibility pop

static bool is_enabled;
// What stayed resident at the last purge, or 0. Threads that race on it only misjudge one purge.
static size_t left_bytes;

static bool program_links_jemalloc(void) {
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next)
        if (module != own_module() && definition_in(module, "mallctl").module)
            return true;
    return false;
}

// A program that links jemalloc has jemalloc's behaviour without us, and keeps it.
void give_back_init(void) {
    if (je_arenas[0] || program_links_jemalloc())
        return;
    // The first arena is made before the option is read, and copies the second of these.
    je_opt_oversize_threshold = je_oversize_threshold = OVERSIZE_BYTES;
    je_opt_dirty_decay_ms = UNCHOSEN_DECAY_MS;
    is_enabled = true;
}

struct usage {
    size_t active_bytes, dirty_bytes;
};

// It takes no lock. An arena that is not ours to purge counts as empty.
static struct usage usage_of(void *arena) {
    ssize_t decay_ms = 0;
    size_t active_pages = 0, dirty_pages = 0, page_bytes = je_sz_pind2sz_tab[0];
    if (arena)
        je_arena_basic_stats_merge(NULL, arena, &(unsigned){0}, &(const char *){NULL}, &decay_ms,
                                   &(ssize_t){0}, &active_pages, &dirty_pages, &(size_t){0});
    if (decay_ms != UNCHOSEN_DECAY_MS)
        return (struct usage){0};
    return (struct usage){active_pages * page_bytes, dirty_pages * page_bytes};
}

static bool keeps_too_much(struct usage all) {
    size_t left = SHARED(left_bytes);
    bool has_come_back = left && all.active_bytes + all.dirty_bytes > left + COMEBACK_BYTES;
    return all.dirty_bytes > (has_come_back ? KEPT_BYTES_AFTER_COMEBACK : KEPT_BYTES) &&
           all.dirty_bytes > all.active_bytes / KEPT_SHARE;
}

void give_back_spare_pages(void) {
    if (!is_enabled || je_opt_background_thread)
        return;
    struct usage all = {0};
    for (unsigned i = 0; i < je_narenas_auto; i++) {
        struct usage one = usage_of(SHARED(je_arenas[i]));
        all.active_bytes += one.active_bytes;
        all.dirty_bytes += one.dirty_bytes;
    }
    if (!keeps_too_much(all))
        return;
    SHARE(left_bytes, all.active_bytes + 1);
    for (unsigned i = 0; i < je_narenas_auto; i++)
        if (usage_of(SHARED(je_arenas[i])).dirty_bytes)
            je_arena_decay(NULL, je_arenas[i], false, true);
}
