// The kernel says how much is resident, jemalloc what its pages are for, and the samples how much
// of the live heap was asked for and how much was touched. Other anonymous memory is what is left.
#include "tools/analysis/stats/memory_account.h"

#include "dump/memory/resident.h"
#include "dump/profile/heap_profile.h"
#include "tools/analysis/stats/facts.h"
#include "tools/analysis/stats/members.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define UNKNOWN (-1)
#define LARGEST_FIGURE (INT64_C(1) << 56) // so that no sum of a damaged file's figures overflows

// The samples' total of requested bytes is surely under its estimate plus this many standard
// deviations, plus this many times the rate for memory that left no sample.
#define SURE_DEVIATIONS 4
#define UNSAMPLED_RATES 8

#define NOTABLE_SHARE 0.25 // of the total: a line that is smaller earns no note
#define SMALLEST_SIZE_CLASS 8
// jemalloc's overheads seldom come to this many times the most that the heap has ever held.
#define MOST_OVERHEAD_FACTOR 4

// What the samples say of the live heap.
struct live_heap {
    double requested_bytes, rounded_bytes, spare_bytes, variance;
    double pooled_bytes; // in Python's pools, and so in none of the above
};

static int64_t fact(const struct profile *profile, const char *key) {
    int64_t value = count_fact(profile, key, UNKNOWN);
    return value <= LARGEST_FIGURE ? value : UNKNOWN;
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

static struct size_classes size_classes_of(const struct profile *profile) {
    if (fact(profile, FACT_CLASSES_PAGE) <= 0)
        return usual_size_classes();
    return (struct size_classes){
        .page_bytes = fact(profile, FACT_CLASSES_PAGE),
        .spare_bytes = fact_or_zero(profile, FACT_CLASSES_SPARE),
        .rounds_large_to_pages = fact_or_zero(profile, FACT_CLASSES_LARGE_IN_PAGES),
    };
}

static struct live_heap live_heap_of(const struct profile *profile) {
    struct size_classes classes = size_classes_of(profile);
    struct live_heap live = {0};
    profile_text size_key = profile_find_string(profile, LABEL_BYTES);
    profile_text pooled_key = profile_find_string(profile, LABEL_POOLED);
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct profile_value value = profile_values(profile, i)[HEAP_INUSE_SPACE];
        const struct profile_label *label = profile_find_label(profile, i, size_key);
        int64_t size = label && label->number > 0 ? smaller(label->number, LARGEST_FIGURE)
                                                  : SMALLEST_SIZE_CLASS;
        // Only the sample itself is jemalloc's. One with no variance stands for nothing else.
        if (value.variance > 0 && value.amount > size &&
            profile_find_label(profile, i, pooled_key)) {
            live.pooled_bytes += (double)(value.amount - size);
            value = (struct profile_value){size, 0};
        }
        double objects = (double)value.amount / (double)size;
        live.requested_bytes += (double)value.amount;
        live.rounded_bytes += objects * (double)size_class(&classes, size);
        live.spare_bytes += objects * (double)spare_bytes(&classes, size);
        live.variance += value.variance;
    }
    // A service's samples count what was inherited once, but each process's RSS counts it again.
    double copies = 1 + (double)fact_or_zero(profile, FACT_MEMORY_INHERITED) /
                            fmax(live.requested_bytes + live.pooled_bytes, 1);
    return (struct live_heap){copies * live.requested_bytes, copies * live.rounded_bytes,
                              copies * live.spare_bytes, copies * copies * live.variance,
                              copies * live.pooled_bytes};
}

static void add_line(struct memory_account *account, const char *key, const char *title,
                     int64_t bytes) {
    account->lines[account->line_count++] = (struct memory_line){key, title, bytes};
}

static void add_note(struct memory_account *account, const char *note) {
    account->notes[account->note_count++] = note;
}

static bool is_notable(const struct memory_account *account, int64_t bytes) {
    return bytes >= NOTABLE_BYTES && (double)bytes >= NOTABLE_SHARE * (double)account->total_bytes;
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
    struct live_heap live = live_heap_of(profile);
    double ratio = live.rounded_bytes > 0 ? live.requested_bytes / live.rounded_bytes : 1;
    double rate = larger(profile->period, fact(profile, FACT_COARSEST_RATE));
    double most = live.requested_bytes + SURE_DEVIATIONS * sqrt(live.variance) +
                  (rate > 1 ? UNSAMPLED_RATES * rate : 0);
    bool misses_some = misses_allocations(profile);
    if (rate <= 1 && !misses_some)
        return smaller(whole_bytes(live.requested_bytes), held_bytes);
    double part = (double)held_bytes * ratio;
    return whole_bytes(misses_some || part <= most ? part : live.requested_bytes);
}

// Padding that was never touched costs nothing, and is left out. Requested bytes are all shown, so
// that the line can be compared with the profile, and the next line takes the untouched ones back.
static void add_live_lines(const struct profile *profile, struct memory_account *account,
                           int64_t requested, int64_t padding) {
    int64_t pools = fact(profile, FACT_MAPPED_POOLS),
            pooled = whole_bytes(live_heap_of(profile).pooled_bytes);
    pooled = pools == UNKNOWN ? pooled : smaller(pooled, pools);
    add_line(account, "live", "live bytes requested", requested + pooled);
    if (fact(profile, FACT_MEMORY_UNTOUCHED) != UNKNOWN)
        add_line(account, "untouched", "less those never touched or swapped out",
                 -smaller(fact(profile, FACT_MEMORY_UNTOUCHED), requested));
    add_line(account, "rounding", "size-class rounding",
             larger(padding - fact_or_zero(profile, FACT_MEMORY_UNTOUCHED_PADDING), 0));
    if (pools != UNKNOWN)
        add_line(account, "python_pools", "free space and rounding in Python's pools",
                 pools - pooled);
}

static void add_jemalloc_lines(const struct profile *profile, struct memory_account *account) {
    int64_t held = fact(profile, FACT_MEMORY_HELD);
    int64_t requested =
        requested_part(profile, larger(held - fact_or_zero(profile, FACT_MEMORY_SPARE), 0));
    add_live_lines(profile, account, requested, held - requested);
    add_line(account, "slab_free", "free space in slabs",
             fact_or_zero(profile, FACT_MEMORY_SLAB_FREE));
    add_line(account, "thread_caches", "free objects in thread caches",
             fact_or_zero(profile, FACT_MEMORY_CACHED));
    add_line(account, "unreturned", "free pages not yet returned",
             larger(fact_or_zero(profile, FACT_MEMORY_UNRETURNED) -
                        fact_or_zero(profile, FACT_MEMORY_UNTOUCHED_FREE),
                    0));
    add_line(account, "metadata", "jemalloc's metadata",
             fact_or_zero(profile, FACT_MEMORY_METADATA));
}

static void add_own_malloc_lines(const struct profile *profile, struct memory_account *account) {
    bool was_attached = profile_fact(profile, FACT_ATTACHED);
    add_live_lines(profile, account, whole_bytes(live_heap_of(profile).requested_bytes), 0);
    account->line_count--; // the allocator's rounding is not known
    if (was_attached)
        add_note(account, "What was allocated before the attach is not placed.");
    add_note(account,
             "This process has its own malloc, so rounding, free space and the allocator's "
             "records are not placed. To see those, start it with `heaptally run` and the "
             "default --malloc jemalloc.");
}

// Thread caches are filled with objects that nobody has touched yet, and our hash tables are
// touched sparsely. Neither can be measured, so where the lines add up to too much, the excess is
// taken from these two in proportion. Returns the part that is taken from the tables.
static int64_t trim_unmeasured_lines(struct memory_account *account, int64_t tables,
                                     int64_t excess) {
    int64_t none = 0, *caches = &none;
    for (size_t i = 0; i < account->line_count; i++)
        if (strcmp(account->lines[i].key, "thread_caches") == 0)
            caches = &account->lines[i].bytes;
    if (*caches >= NOTABLE_BYTES)
        add_note(account, "Objects in thread caches may never have been touched. That line is an "
                          "upper bound, and may hide as much other anonymous memory.");
    if (excess <= 0)
        return 0;
    int64_t given = smaller(excess, tables + *caches);
    int64_t part =
        whole_bytes((double)given * (double)tables / fmax((double)(tables + *caches), 1));
    *caches -= given - part;
    return part;
}

// Returns the anonymous memory that no line holds yet, which is negative if they hold too much.
static int64_t add_kernel_lines(const struct profile *profile, struct memory_account *account) {
    int64_t anonymous = fact(profile, FACT_MEMORY_ANONYMOUS);
    int64_t files = fact_or_zero(profile, FACT_MEMORY_FILES),
            shared = fact_or_zero(profile, FACT_MEMORY_SHARED);
    account->total_bytes = anonymous + files + shared;
    account->swapped_bytes = fact_or_zero(profile, FACT_MEMORY_SWAPPED);

    int64_t own_file = fact_or_zero(profile, FACT_MEMORY_LEDGER_FILE);
    int64_t *holder = shared >= own_file ? &shared : &files;
    own_file = smaller(own_file, *holder);
    *holder -= own_file;
    int64_t own = larger(fact(profile, FACT_LEDGER_BYTES) - own_file, 0) +
                  fact_or_zero(profile, FACT_MEMORY_LEFT_BY_DUMPS);
    // A mapping with a guard page below it was counted among the stacks too.
    int64_t mapped = smaller(larger(fact_or_zero(profile, FACT_MAPPED_ANONYMOUS) -
                                        fact_or_zero(profile, FACT_MAPPED_POOLS),
                                    0),
                             anonymous);
    int64_t stacks = larger(
        fact_or_zero(profile, FACT_MEMORY_STACKS) - fact_or_zero(profile, FACT_MAPPED_STACKS), 0);
    int64_t excess = sum_of_lines(account) + own + stacks + mapped - anonymous;
    own -= trim_unmeasured_lines(account, smaller(fact_or_zero(profile, FACT_MEMORY_INDEXES), own),
                                 excess);
    add_line(account, "heaptally", "heaptally itself", own + own_file);
    if (fact(profile, FACT_MEMORY_STACKS) != UNKNOWN)
        add_line(account, "stacks", "stacks", stacks);
    else
        add_note(account,
                 "Pages could not be counted. So stacks have no line, and heap memory that "
                 "was never touched hides as much of the rest.");
    add_line(account, "files", "mapped files", files);
    add_line(account, "shared", "shared memory", shared);
    if (fact(profile, FACT_MAPPED_ANONYMOUS) != UNKNOWN)
        add_line(account, "mappings", "the program's own anonymous mappings", mapped);
    if (is_notable(account, mapped))
        add_note(account, "Much of this process's memory never came from malloc: the program maps "
                          "it for itself, as a private allocator or a garbage-collected runtime "
                          "does. `heaptally top --type mapped_resident` shows where.");
    return account->total_bytes - sum_of_lines(account);
}

#define PRIVATE_ALLOCATOR                                                                      \
    "never came from malloc, so no profile shows it. The program has large static data, or a " \
    "private allocator whose mappings were not recorded."

static void place_the_rest(const struct profile *profile, struct memory_account *account,
                           int64_t rest) {
    add_line(account, "other_anonymous", "other anonymous memory", larger(rest, 0));
    add_line(account, "unplaced", "not placed", smaller(rest, 0));
    if (is_notable(account, rest) && profile_fact(profile, FACT_MEMORY_HUGE_PAGES))
        add_note(account,
                 "Transparent huge pages are on, so some of the other anonymous memory may be gaps "
                 "in the heap that the kernel has filled. The rest " PRIVATE_ALLOCATOR);
    else if (is_notable(account, rest))
        add_note(account, "Much of this process's memory " PRIVATE_ALLOCATOR);
    if (is_notable(account, -rest))
        add_note(account,
                 "jemalloc counts more than is resident: some of its free pages were never "
                 "touched, or are swapped out.");
}

// Without jemalloc's figures, the heap's high-water mark is the only hint of what jemalloc may
// hold.
static void leave_the_rest(const struct profile *profile, struct memory_account *account,
                           int64_t rest) {
    add_line(account, "unplaced", "not placed", rest);
    if (!misses_allocations(profile) && !profile_fact(profile, FACT_ATTACHED) &&
        is_notable(account, rest) &&
        rest > MOST_OVERHEAD_FACTOR * fact_or_zero(profile, FACT_PEAK_BYTES))
        add_note(account, "What is not placed is far more than the heap has ever held. Most likely "
                          "it " PRIVATE_ALLOCATOR);
}

bool memory_account_of(const struct profile *profile, struct memory_account *account) {
    bool has_jemalloc = fact(profile, FACT_MEMORY_HELD) != UNKNOWN;
    *account =
        (struct memory_account){.total_is_rss = fact(profile, FACT_MEMORY_ANONYMOUS) != UNKNOWN};
    if ((!has_jemalloc && !account->total_is_rss) || profile->types.count < HEAP_TYPE_COUNT ||
        profile_fact(profile, FACT_PEAK) || profile_fact(profile, FACT_FILTERED) ||
        is_merged_by_pprof(profile))
        return false;

    if (count_fact(profile, FACT_PROCESSES, 0) > 1)
        add_note(account,
                 "This is the sum over the processes. Pages that they share, such as those "
                 "inherited over fork, count here for each of them.");
    if (has_jemalloc) {
        add_jemalloc_lines(profile, account);
    } else if (profile_fact(profile, FACT_OWN_MALLOC)) {
        add_own_malloc_lines(profile, account);
    } else {
        struct live_heap live = live_heap_of(profile);
        add_live_lines(profile, account, whole_bytes(live.requested_bytes),
                       whole_bytes(live.rounded_bytes + live.spare_bytes - live.requested_bytes));
        add_note(account,
                 "The statistics of this process's jemalloc could not be read, so free space in "
                 "slabs, pages not yet returned, metadata and other anonymous memory are not "
                 "placed.");
    }
    if (account->total_is_rss) {
        int64_t rest = add_kernel_lines(profile, account);
        (has_jemalloc ? place_the_rest : leave_the_rest)(profile, account, rest);
    } else {
        add_line(account, "heaptally", "heaptally itself",
                 fact_or_zero(profile, FACT_LEDGER_BYTES) +
                     fact_or_zero(profile, FACT_MEMORY_LEFT_BY_DUMPS));
        account->total_bytes = sum_of_lines(account);
        add_note(account,
                 "RSS is not known of a core dump, or of a process that cannot read /proc. So "
                 "this is only what jemalloc and heaptally held, touched or not.");
    }
    return true;
}
