#include "tools/agent/sites.h"

#include <stdlib.h>

// Keys are saved between runs of the command, so this function is part of that file's format.
static uint64_t mix(uint64_t key, uint64_t word) {
    key = (key ^ word) * 0x9e3779b97f4a7c15 + 1;
    key = (key ^ key >> 32) * 0xd6e8feb86659fd93;
    return key ^ key >> 32;
}

static uint64_t mix_text(uint64_t key, const char *text) {
    do
        key = mix(key, (unsigned char)*text);
    while (*text++);
    return key;
}

static uint64_t stack_key(const struct profile *profile, struct profile_span frames) {
    uint64_t key = 0;
    for (uint32_t i = 0; i < frames.count; i++)
        key = mix(key, profile->frames.items[frames.first + i]);
    return key;
}

static uint64_t labels_key(const struct profile *profile, struct profile_span labels) {
    uint64_t sum = 0, count = 0;
    for (uint32_t i = 0; i < labels.count; i++) {
        const struct profile_label *label = &profile->labels.items[labels.first + i];
        if (!label->text)
            continue;
        sum += mix_text(mix_text(0, profile_string(profile, label->key)),
                        profile_string(profile, label->text));
        count += count < UINT8_MAX;
    }
    return count << 56 | sum >> 8;
}

bool has_heap_type(const struct profile *profile, enum heap_type type) {
    return find_type(profile, KINDS[type].name) != NO_TYPE;
}

bool is_heap_profile(const struct profile *profile) {
    for (int type = 0; type < HEAP_TYPE_COUNT; type++)
        if (has_heap_type(profile, type))
            return true;
    return false;
}

bool sites_gather(struct sites *sites, struct profile *profile) {
    *sites = (struct sites){.profile = profile};
    struct site *rows = ARRAY_EXTEND(sites->rows, profile->samples.count);
    if (!rows)
        return false;
    size_t columns[HEAP_TYPE_COUNT];
    for (int type = 0; type < HEAP_TYPE_COUNT; type++)
        columns[type] = find_type(profile, KINDS[type].name);
    for (size_t i = 0; i < profile->samples.count; i++) {
        rows[i].sample = profile->samples.items[i];
        rows[i].tally.stack_key = stack_key(profile, rows[i].sample.frames);
        rows[i].tally.labels_key = labels_key(profile, rows[i].sample.labels);
        for (int type = 0; type < HEAP_TYPE_COUNT; type++)
            if (columns[type] != NO_TYPE)
                rows[i].tally.amounts[type] = profile_values(profile, i)[columns[type]].amount;
    }
    sites_merge(sites);
    return true;
}

void sites_end(struct sites *sites) {
    profile_free(sites->profile);
    free(sites->rows.items);
    *sites = (struct sites){0};
}

int compare_site_keys(const void *left, const void *right) {
    const struct site_tally *a = left, *b = right;
    if (a->stack_key != b->stack_key)
        return a->stack_key < b->stack_key ? -1 : 1;
    return (a->labels_key > b->labels_key) - (a->labels_key < b->labels_key);
}

void sites_merge(struct sites *sites) {
    struct site *rows = sites->rows.items;
    qsort(rows, sites->rows.count, sizeof *rows, compare_site_keys);
    size_t kept = 0;
    for (size_t i = 0; i < sites->rows.count; i++) {
        if (kept == 0 || compare_site_keys(&rows[kept - 1], &rows[i]) != 0)
            rows[kept++] = rows[i];
        else
            for (int type = 0; type < HEAP_TYPE_COUNT; type++)
                rows[kept - 1].tally.amounts[type] += rows[i].tally.amounts[type];
    }
    sites->rows.count = kept;
}

int64_t sites_total(const struct sites *sites, enum heap_type type) {
    int64_t total = 0;
    ARRAY_EACH (row, sites->rows)
        total += row->tally.amounts[type];
    return total;
}

bool sites_remember(const struct sites *sites, baseline *tallies) {
    tallies->count = 0;
    struct site_tally *tally = ARRAY_EXTEND(*tallies, sites->rows.count);
    if (!tally)
        return false;
    ARRAY_EACH (row, sites->rows)
        *tally++ = row->tally;
    return true;
}

// One stack's rows, and its tallies of the earlier moment.
struct stack_pair {
    struct site *rows;
    size_t row_count;
    const struct site_tally *before;
    size_t before_count;
};

static int64_t amount_before(const struct stack_pair *stack, const struct site *row, int type) {
    const struct site_tally *found =
        bsearch(row, stack->before, stack->before_count, sizeof *found, compare_site_keys);
    return found ? found->amounts[type] : 0;
}

// Only a stack's total is sure never to fall. So each labelled row takes its own change out of the
// stack's, and the first row, which has the fewest labels, takes what is left.
static void subtract_stack(const struct stack_pair *stack, int type) {
    bool is_cumulative = KINDS[type].accumulates;
    int64_t left = 0;
    for (size_t i = 0; i < stack->row_count; i++)
        left += stack->rows[i].tally.amounts[type];
    for (size_t i = 0; i < stack->before_count; i++)
        left -= stack->before[i].amounts[type];
    if (is_cumulative && left < 0)
        left = 0;
    for (size_t i = stack->row_count - 1; i > 0; i--) {
        int64_t now = stack->rows[i].tally.amounts[type];
        int64_t change = now - amount_before(stack, &stack->rows[i], type);
        if (is_cumulative && change < 0)
            change = now; // these labels were folded away, and have been used again
        if (is_cumulative && change > left)
            change = left;
        stack->rows[i].tally.amounts[type] = change;
        left -= change;
    }
    stack->rows[0].tally.amounts[type] = left;
}

static void subtract(struct sites *sites, const baseline *before, int objects, int space) {
    if (before->count == 0)
        return;
    const struct site_tally *earlier = before->items, *earlier_end = earlier + before->count;
    struct site *row = sites->rows.items, *rows_end = row + sites->rows.count;
    while (row < rows_end) {
        uint64_t key = row->tally.stack_key;
        while (earlier < earlier_end && earlier->stack_key < key)
            earlier++;
        struct stack_pair stack = {.rows = row, .before = earlier};
        for (; row < rows_end && row->tally.stack_key == key; row++)
            stack.row_count++;
        for (; earlier < earlier_end && earlier->stack_key == key; earlier++)
            stack.before_count++;
        subtract_stack(&stack, objects);
        subtract_stack(&stack, space);
    }
}

void sites_subtract_allocated(struct sites *sites, const baseline *before) {
    subtract(sites, before, HEAP_ALLOC_OBJECTS, HEAP_ALLOC_SPACE);
}

void sites_subtract_live(struct sites *sites, const baseline *before) {
    subtract(sites, before, HEAP_INUSE_OBJECTS, HEAP_INUSE_SPACE);
}
