#include "tools/analysis/merge/inheritance.h"

#include "dump/base/ledger_format.h"
#include "dump/profile/kinds.h"
#include "tools/analysis/stats/facts.h"
#include "tools/base/memory.h"
#include "tools/base/stable_hash.h"

#include <stdlib.h>

// A version 1 ledger's clock ticks every few milliseconds, and births within one tick are set a few
// nanoseconds apart. So a birth from just before a fork can read this much later than the fork.
#define SAME_TICK_NS ((int64_t)NS_PER_MS / 2)

#define NO_BIRTH (-1)

// One column of one thing that can be inherited: a sampled object, the exact objects of one stack
// and size, or a site's totals.
struct heritable {
    uint32_t newest_counted_part; // its index plus 1, or 0 for none
    uint32_t credited_to;         // the number of the profile that `credit` was worked out for
    int64_t credit;               // how much more of it that profile may find already counted
};

// An amount that has been counted for some process, and that its children must not count again.
struct counted_part {
    int64_t born, amount;
    uint32_t previous;
};

// What is the same for all samples of the profile in hand.
struct process_view {
    struct profile *profile;
    uint64_t heap_key; // the same for all that descend from one exec
    int64_t forked_ns; // 0 also for a child that was forked within the first tick
    profile_text born_key, size_key, inherited_key;
};

int64_t process_began_ns(const struct profile *profile) {
    int64_t began_ns;
    return __builtin_add_overflow(count_fact(profile, FACT_STARTED, 0),
                                  count_fact(profile, FACT_FORKED, 0), &began_ns)
               ? INT64_MAX
               : began_ns;
}

static struct process_view view_of(struct profile *profile) {
    return (struct process_view){
        .profile = profile,
        .heap_key = stable_hash_text(count_fact(profile, FACT_STARTED, 0),
                                     profile_fact(profile, FACT_HOST) ?: ""),
        .forked_ns = count_fact(profile, FACT_FORKED, 0),
        .born_key = profile_find_string(profile, LABEL_BORN),
        .size_key = profile_find_string(profile, LABEL_BYTES),
        .inherited_key = profile_find_string(profile, LABEL_INHERITED),
    };
}

static int64_t birth_of(const struct process_view *view, size_t sample) {
    const struct profile_label *born = profile_find_label(view->profile, sample, view->born_key);
    return born && !born->text ? born->number : NO_BIRTH;
}

// Dumps from before there was a label for it show only by their births what was inherited. The low
// bits of a birth are its lane.
static bool is_inherited(const struct process_view *view, size_t sample) {
    const struct profile_label *mark =
        profile_find_label(view->profile, sample, view->inherited_key);
    int64_t born = birth_of(view, sample);
    return (mark && !mark->text) || (born != NO_BIRTH && born <= view->forked_ns - LEDGER_LANES);
}

// A fork keeps every address. A frame of an interpreter has none, and goes by its name and line.
static uint64_t add_stack(uint64_t key, const struct profile *profile, struct profile_span frames) {
    for (uint32_t i = frames.first; i < frames.first + frames.count; i++) {
        const struct profile_location *location =
            &profile->locations.items[profile->frames.items[i]];
        key = stable_hash(key, location->address);
        if (location->address || !location->lines.count)
            continue;
        const struct profile_line *line = &profile->lines.items[location->lines.first];
        profile_text name = profile->functions.items[line->function].name;
        key = stable_hash_text(stable_hash(key, line->number), profile_string(profile, name));
    }
    return key;
}

static bool is_exact(const struct profile *profile, size_t sample) {
    for (size_t type = 0; type < profile->types.count; type++)
        if (profile_values(profile, sample)[type].variance > 0)
            return false;
    return true;
}

// Other labels are left out: a process can change those that hold for all its samples, and a ledger
// moves the totals of spent ones.
static uint64_t key_of(const struct process_view *view, size_t sample) {
    const struct profile *profile = view->profile;
    const struct profile_label *size = profile_find_label(profile, sample, view->size_key);
    uint64_t key = add_stack(view->heap_key, profile, profile->samples.items[sample].frames);
    key = stable_hash(key, size ? size->number : 0);
    return stable_hash(key, is_exact(profile, sample) ? NO_BIRTH : birth_of(view, sample));
}

// The part of it that earlier processes have shown, and that a fork could have passed on.
static int64_t counted_before(const struct inheritance *inheritance,
                              const struct heritable *heritable, int64_t forked_ns) {
    int64_t counted = 0;
    for (uint32_t at = heritable->newest_counted_part; at;) {
        const struct counted_part *counted_part = &inheritance->counted_parts.items[at - 1];
        if (counted_part->born - SAME_TICK_NS <= forked_ns &&
            __builtin_add_overflow(counted, counted_part->amount, &counted))
            return INT64_MAX;
        at = counted_part->previous;
    }
    return counted;
}

static void add_counted_part(struct inheritance *inheritance, struct heritable *heritable,
                             int64_t born, int64_t amount) {
    struct counted_part *counted_part = APPEND(inheritance->counted_parts);
    *counted_part = (struct counted_part){born, amount, heritable->newest_counted_part};
    heritable->newest_counted_part = inheritance->counted_parts.count;
}

static void count_value_once(struct inheritance *inheritance, const struct process_view *view,
                             size_t sample, uint64_t key, struct profile_value *value) {
    struct heritable *heritable = KEYED_ITEM(inheritance->keys, inheritance->heritables, key);
    if (heritable->credited_to != inheritance->profile_count) {
        heritable->credited_to = inheritance->profile_count;
        heritable->credit = counted_before(inheritance, heritable, view->forked_ns);
    }
    if (heritable->credit && is_inherited(view, sample)) {
        int64_t repeated = value->amount < heritable->credit ? value->amount : heritable->credit;
        value->variance *= 1 - (double)repeated / (double)value->amount;
        value->amount -= repeated;
        heritable->credit -= repeated;
    }
    int64_t born = birth_of(view, sample);
    if (value->amount)
        add_counted_part(inheritance, heritable, born < 0 ? 0 : born, value->amount);
}

void inheritance_count_once(struct inheritance *inheritance, struct profile *profile) {
    if (!profile_fact(profile, FACT_STARTED))
        return; // another tool's
    struct process_view view = view_of(profile);
    bool has_unmarked = false;
    inheritance->profile_count++;
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        uint64_t key = key_of(&view, sample);
        has_unmarked |= view.inherited_key == PROFILE_NONE && is_inherited(&view, sample);
        for (size_t type = 0; type < profile->types.count; type++) {
            struct profile_value *value = &profile_values(profile, sample)[type];
            const char *name = profile_string(profile, profile->types.items[type].name);
            if (value->amount > 0)
                count_value_once(inheritance, &view, sample, stable_hash_text(key, name), value);
        }
    }
    if (has_unmarked)
        profile_add_fact_once(profile, FACT_WARNING,
                              "these dumps do not mark what was allocated before a fork, so the "
                              "allocated totals count it again for each child");
}

void inheritance_end(struct inheritance *inheritance) {
    free(inheritance->heritables.items);
    free(inheritance->counted_parts.items);
    key_table_end(&inheritance->keys);
    *inheritance = (struct inheritance){0};
}

void forget_inherited(struct profile *profile, enum forgotten what) {
    struct process_view view = view_of(profile);
    for (size_t type = 0; type < profile->types.count; type++) {
        if (what == FORGET_TOTALS && !kind_of(profile, type).accumulates)
            continue;
        for (size_t sample = 0; sample < profile->samples.count; sample++)
            if (is_inherited(&view, sample))
                profile_values(profile, sample)[type] = (struct profile_value){0};
    }
}
