#include "tools/analysis/names/callers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/analysis/names/skipped_frames.h"
#include "tools/base/memory.h"

// The callers of one sample, nearest first.
struct path {
    int64_t weight;
    uint32_t next; // in the row's list, plus one; 0 ends it
    uint32_t count;
    uint32_t names[CHAIN_MAX];
};

struct callers {
    ARRAY(struct path) paths;
    uint32_t *first; // by row: the head of its list
    int64_t *sums;   // by name; all 0 between uses
};

struct callers *callers_new(size_t name_count) {
    struct callers *callers = calloc(1, sizeof *callers);
    callers->first = calloc(name_count + 1, sizeof *callers->first);
    callers->sums = calloc(name_count + 1, sizeof *callers->sums);
    return callers;
}

void callers_free(struct callers *callers) {
    if (!callers)
        return;
    free(callers->paths.items);
    free(callers->first);
    free(callers->sums);
    free(callers);
}

void callers_add(struct callers *callers, struct named_stack stack, int64_t weight) {
    struct path *path = APPEND(callers->paths);
    path->weight = weight;
    path->count = stack.count - 1 < CHAIN_MAX ? stack.count - 1 : CHAIN_MAX;
    memcpy(path->names, stack.names + 1, path->count * sizeof *path->names);
    path->next = callers->first[stack.names[0]];
    callers->first[stack.names[0]] = callers->paths.count;
}

static struct path *path_at(const struct callers *callers, uint32_t link) {
    return link ? &callers->paths.items[link - 1] : NULL;
}

// Returns the weight, times `sign`, of the heaviest name at one depth, or 0 if none has any.
static int64_t find_heaviest(struct callers *callers, uint32_t first, size_t depth, int sign,
                             uint32_t *name) {
    for (struct path *path = path_at(callers, first); path; path = path_at(callers, path->next))
        if (depth < path->count)
            callers->sums[path->names[depth]] += sign * path->weight;
    int64_t most = 0;
    for (struct path *path = path_at(callers, first); path; path = path_at(callers, path->next)) {
        if (depth >= path->count)
            continue;
        int64_t *sum = &callers->sums[path->names[depth]];
        if (*sum > most) {
            most = *sum;
            *name = path->names[depth];
        }
        *sum = 0;
    }
    return most;
}

// Unlinks the paths that do not have this name at this depth.
static void keep_paths_through(struct callers *callers, uint32_t *link, size_t depth,
                               uint32_t name) {
    for (struct path *path; (path = path_at(callers, *link));)
        if (depth < path->count && path->names[depth] == name)
            link = &path->next;
        else
            *link = path->next;
}

struct chain callers_chain(struct callers *callers, uint32_t row,
                           const struct string_table *names) {
    uint32_t *first = &callers->first[row];
    int64_t total = 0;
    for (struct path *path = path_at(callers, *first); path; path = path_at(callers, path->next))
        total += path->weight;
    struct chain chain = {0};
    for (size_t depth = 0; depth < CHAIN_MAX; depth++) {
        uint32_t name = 0;
        int64_t weight = find_heaviest(callers, *first, depth, total < 0 ? -1 : 1, &name);
        if (weight == 0)
            break;
        chain.names[chain.count] = string_table_get(names, name);
        chain.shares[chain.count] = (float)fmin(1, (double)weight / fmax(1, fabs((double)total)));
        keep_paths_through(callers, first, depth, name);
        chain.count += !is_start_up_frame(chain.names[chain.count]);
    }
    // Above main there is only the C library's start-up, the same for every row.
    if (strcmp(string_table_get(names, row), "main") == 0)
        chain.count = 0;
    for (size_t i = 0; i < chain.count; i++)
        if (strcmp(chain.names[i], "main") == 0)
            chain.count = i + 1;
    return chain;
}
