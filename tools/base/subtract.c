#include "tools/base/subtract.h"

#include "tools/base/stable_hash.h"

#include <stdlib.h>

uint64_t stack_key_of(const uint32_t *frames, size_t count) {
    uint64_t key = 0;
    for (size_t i = 0; i < count; i++)
        key = stable_hash(key, frames[i]);
    return key;
}

void labels_key_add(struct labels_key *key, const char *name, const char *value) {
    key->sum += stable_hash_text(stable_hash_text(0, name), value);
    key->count += key->count < UINT8_MAX;
}

uint64_t labels_key_value(struct labels_key key) {
    return key.count << 56 | key.sum >> 8;
}

int compare_site_keys(const void *left, const void *right) {
    const struct site_key *a = left, *b = right;
    if (a->stack != b->stack)
        return a->stack < b->stack ? -1 : 1;
    return (a->labels > b->labels) - (a->labels < b->labels);
}

static void add_to(struct site_amount *sum, const struct site_amount *part, int sign) {
    sum->amount += sign * part->amount;
    sum->variance += sign * part->variance;
}

// The index decides which of several equal sites is left, so that it is the same in every column.
static int by_key_then_index(const void *left, const void *right) {
    const struct site_amount *a = left, *b = right;
    return compare_site_keys(a, b) ?: (a->index > b->index) - (a->index < b->index);
}

static void sum_equal_keys(site_amounts *list) {
    if (!list->count)
        return;
    qsort(list->items, list->count, sizeof *list->items, by_key_then_index);
    size_t last = 0;
    for (size_t i = 1; i < list->count; i++)
        if (compare_site_keys(&list->items[last], &list->items[i]) == 0)
            add_to(&list->items[last], &list->items[i], 1);
        else
            list->items[++last] = list->items[i];
    list->count = last + 1;
}

// The sites of one stack, within a sorted list.
struct stack_sites {
    struct site_amount *items;
    size_t count;
};

// Moves `*next` past the sites of this stack, and any before them.
static struct stack_sites take_stack(const site_amounts *list, size_t *next, uint64_t stack) {
    while (*next < list->count && list->items[*next].key.stack < stack)
        ++*next;
    size_t first = *next;
    while (*next < list->count && list->items[*next].key.stack == stack)
        ++*next;
    return (struct stack_sites){*next > first ? list->items + first : NULL, *next - first};
}

// Each labelled site takes its own change out of the stack's, and the first site, which has the
// fewest labels, takes what is left.
static void subtract_stack(struct stack_sites later, struct stack_sites earlier, bool accumulates) {
    struct site_amount left = {0};
    for (size_t i = 0; i < later.count; i++)
        add_to(&left, &later.items[i], 1);
    for (size_t i = 0; i < earlier.count; i++)
        add_to(&left, &earlier.items[i], -1);
    // A busy process's sites are read at different moments, so a part can be slightly ahead.
    if (accumulates && left.amount < 0)
        left.amount = 0;
    for (size_t i = later.count - 1; i > 0; i--) {
        struct site_amount *site = &later.items[i];
        const struct site_amount *before =
            bsearch(site, earlier.items, earlier.count, sizeof *before, compare_site_keys);
        // A total that has fallen was moved away, and its labels have been used afresh since.
        if (before && (!accumulates || before->amount <= site->amount))
            add_to(site, before, -1);
        if (accumulates && site->amount > left.amount)
            site->amount = left.amount;
        add_to(&left, site, -1);
    }
    later.items[0].amount = left.amount;
    later.items[0].variance = left.variance;
}

void subtract_amounts(site_amounts *later, site_amounts *earlier, bool accumulates) {
    sum_equal_keys(later);
    sum_equal_keys(earlier);
    for (size_t next = 0, next_earlier = 0; next < later->count;) {
        uint64_t stack = later->items[next].key.stack;
        struct stack_sites now = take_stack(later, &next, stack);
        struct stack_sites before = take_stack(earlier, &next_earlier, stack);
        if (before.count)
            subtract_stack(now, before, accumulates);
    }
}
