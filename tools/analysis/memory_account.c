// The kernel says how much is resident, and jemalloc what its pages are for. The two meet in the
// heap's resident size: what jemalloc counts beyond it was never touched, and what it falls short
// by cannot be placed.
#include "tools/analysis/memory_account.h"

#include "dump/heap_profile.h"
#include "dump/resident.h"
#include "dump/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define UNKNOWN (-1)
#define LARGEST_FIGURE (INT64_C(1) << 56) // so that no sum of a damaged file's figures overflows

// What the samples say of the live heap.
struct estimate {
    double requested_bytes, rounded_bytes, variance;
};

static int64_t fact(const struct profile *profile, const char *key) {
    const char *text = profile_fact(profile, key);
    int64_t value = text ? strtoll(text, NULL, 10) : UNKNOWN;
    return value >= 0 && value <= LARGEST_FIGURE ? value : UNKNOWN;
}

static int64_t fact_or_zero(const struct profile *profile, const char *key) {
    int64_t value = fact(profile, key);
    return value == UNKNOWN ? 0 : value;
}

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static int64_t whole_bytes(double bytes) {
    return llround(fmin(fmax(bytes, 0), LARGEST_FIGURE));
}

// jemalloc's classes are 8, multiples of 16 up to 128, and then four to each doubling.
static double size_class(double size) {
    double step = size <= 8 ? 8 : fmax(16, exp2(ceil(log2(size)) - 3));
    return ceil(size / step) * step;
}

static struct estimate estimate_of(const struct profile *profile) {
    struct estimate estimate = {0};
    profile_text size_key = profile_find_string(profile, LABEL_BYTES);
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct profile_value live = profile_values(profile, i)[HEAP_INUSE_SPACE];
        const struct profile_label *size = profile_find_label(profile, i, size_key);
        double rounding = size && size->number > 0 ? size_class(size->number) / size->number : 1;
        estimate.requested_bytes += live.amount;
        estimate.rounded_bytes += live.amount * rounding;
        estimate.variance += live.variance;
    }
    return estimate;
}

static void add_line(struct memory_account *account, const char *key, const char *title,
                     int64_t bytes) {
    account->lines[account->line_count++] = (struct memory_line){key, title, bytes};
}

static void add_note(struct memory_account *account, const char *note) {
    account->notes[account->note_count++] = note;
}

static int64_t sum_of_lines(const struct memory_account *account) {
    int64_t sum = 0;
    for (size_t i = 0; i < account->line_count; i++)
        sum += account->lines[i].bytes;
    return sum;
}

// jemalloc's count of what the program holds is exact, and the samples' ratio of requested to
// rounded bytes is far steadier than their total. So the count is split by that ratio, as far as
// the total's own error allows. What lies beyond that is padding for alignment, which samples omit.
static int64_t requested_part(const struct profile *profile, int64_t held_bytes) {
    struct estimate estimate = estimate_of(profile);
    double ratio =
        estimate.rounded_bytes > 0 ? estimate.requested_bytes / estimate.rounded_bytes : 1;
    double rate = larger(profile->period, fact(profile, FACT_COARSEST_RATE));
    double most =
        estimate.requested_bytes + 4 * sqrt(estimate.variance) + (rate > 1 ? 8 * rate : 0);
    bool misses_some =
        profile_fact(profile, FACT_UNSAMPLED) || fact(profile, FACT_SAMPLES_DROPPED) > 0;
    if (rate <= 1 && !misses_some)
        return smaller(whole_bytes(estimate.requested_bytes), held_bytes);
    return whole_bytes(misses_some ? held_bytes * ratio : fmin(held_bytes * ratio, most));
}

static void add_live_lines(struct memory_account *account, int64_t requested, int64_t rounding) {
    add_line(account, "live", "live bytes requested", requested);
    add_line(account, "rounding", "size-class rounding", rounding);
}

static void add_jemalloc_lines(const struct profile *profile, struct memory_account *account) {
    int64_t allocated = fact(profile, FACT_MEMORY_ALLOCATED);
    int64_t cached = smaller(fact_or_zero(profile, FACT_MEMORY_CACHED), allocated);
    int64_t slab_free = fact_or_zero(profile, FACT_MEMORY_SLAB_FREE);
    // Each large object has a spare page, so that its start can be shifted in the cache.
    int64_t spare = larger(fact(profile, FACT_MEMORY_ACTIVE) - allocated - slab_free, 0);
    int64_t requested = requested_part(profile, allocated - cached);
    add_live_lines(account, requested, allocated - cached - requested + spare);
    add_line(account, "slab_free", "free space in slabs", slab_free);
    add_line(account, "thread_caches", "free objects in thread caches", cached);
    add_line(account, "unreturned", "free pages not yet returned",
             fact_or_zero(profile, FACT_MEMORY_UNRETURNED));
    add_line(account, "metadata", "jemalloc's metadata",
             fact_or_zero(profile, FACT_MEMORY_METADATA));
}

// `anonymous` is what is left of that for the heap and for other anonymous memory. Returns the
// other.
static int64_t add_untouched_line(const struct profile *profile, struct memory_account *account,
                                  int64_t anonymous) {
    int64_t counted = sum_of_lines(account), measured = fact(profile, FACT_MEMORY_HEAP);
    // Pages that have only been read pass for resident when counted one by one, but are not in RSS.
    int64_t heap = smaller(measured == UNKNOWN ? counted : measured, anonymous);
    add_line(account, "untouched", "of those, never touched or swapped out",
             smaller(heap - counted, 0));
    return anonymous - heap;
}

static void add_kernel_lines(const struct profile *profile, struct memory_account *account) {
    int64_t anonymous = fact(profile, FACT_MEMORY_ANONYMOUS);
    int64_t files = fact_or_zero(profile, FACT_MEMORY_FILES),
            shared = fact_or_zero(profile, FACT_MEMORY_SHARED);
    account->total_bytes = anonymous + files + shared;
    account->swapped_bytes = fact_or_zero(profile, FACT_MEMORY_SWAPPED);

    int64_t own_file = fact_or_zero(profile, FACT_MEMORY_LEDGER_FILE);
    int64_t *holder = shared >= own_file ? &shared : &files;
    own_file = smaller(own_file, *holder);
    *holder -= own_file;
    int64_t own = smaller(larger(fact(profile, FACT_LEDGER_BYTES) - own_file, 0), anonymous);
    int64_t stacks = smaller(fact_or_zero(profile, FACT_MEMORY_STACKS), anonymous - own);
    int64_t other = add_untouched_line(profile, account, anonymous - own - stacks);

    bool knows_stacks = fact(profile, FACT_MEMORY_STACKS) != UNKNOWN;
    add_line(account, "heaptally", "heaptally itself", own + own_file);
    if (knows_stacks)
        add_line(account, "stacks", "stacks", stacks);
    add_line(account, "files", "mapped files", files);
    add_line(account, "shared", "shared memory", shared);
    if (fact(profile, FACT_MEMORY_ALLOCATED) == UNKNOWN)
        return;
    add_line(account, "other_anonymous", "other anonymous memory", other);
    if (fact(profile, FACT_MEMORY_HEAP) == UNKNOWN)
        add_note(account, "jemalloc's pages could not be counted, so any that were never touched "
                          "hide as much other anonymous memory.");
    if (!knows_stacks)
        add_note(account, "Stacks could not be measured, and are part of other anonymous memory.");
}

// pprof keeps every input's facts when it merges profiles.
static bool is_merged(const struct profile *profile) {
    size_t position = 0;
    profile_next_fact(profile, FACT_UPTIME, &position);
    return profile_next_fact(profile, FACT_UPTIME, &position) != NULL;
}

bool memory_account_of(const struct profile *profile, struct memory_account *account) {
    bool has_jemalloc = fact(profile, FACT_MEMORY_ALLOCATED) != UNKNOWN;
    *account =
        (struct memory_account){.total_is_rss = fact(profile, FACT_MEMORY_ANONYMOUS) != UNKNOWN};
    if ((!has_jemalloc && !account->total_is_rss) || profile->types.count != HEAP_TYPE_COUNT ||
        profile_fact(profile, FACT_PEAK) || is_merged(profile))
        return false;

    if (has_jemalloc) {
        add_jemalloc_lines(profile, account);
    } else {
        struct estimate estimate = estimate_of(profile);
        add_live_lines(account, whole_bytes(estimate.requested_bytes),
                       whole_bytes(estimate.rounded_bytes - estimate.requested_bytes));
        add_note(account,
                 "jemalloc's statistics cannot be read from outside, so free space in slabs, "
                 "pages not yet returned, metadata and other anonymous memory are not "
                 "placed. A dump that the process writes itself splits them.");
    }
    if (account->total_is_rss) {
        add_kernel_lines(profile, account);
        add_line(account, "unplaced", "not placed", account->total_bytes - sum_of_lines(account));
    } else {
        add_line(account, "heaptally", "heaptally itself",
                 fact_or_zero(profile, FACT_LEDGER_BYTES));
        account->total_bytes = sum_of_lines(account);
        add_note(account, "The process could not read /proc, so this is only what jemalloc and "
                          "heaptally held, touched or not.");
    }
    return true;
}
