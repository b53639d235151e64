#include "tools/record/record_kind.h"

#include "dump/base/units.h"

#include <stdlib.h>
#include <string.h>

const char *const RECORD_KIND_NAMES[] = {"cpu", "wall", "threads", "contention", NULL};

bool record_kinds_has_any(struct record_kinds kinds) {
    return memchr(kinds.has, true, sizeof kinds.has);
}

static bool add_kind(struct record_kinds *kinds, const char *name) {
    bool is_known = text_is(name, "heap"); // which is always on
    for (int kind = 0; kind < RECORD_KIND_COUNT; kind++)
        if (text_is(name, RECORD_KIND_NAMES[kind]) || text_is(name, "all"))
            is_known = kinds->has[kind] = true;
    return is_known;
}

static const char *parse_kinds(const struct flag *flag, const char *text) {
    char *copy = strdup(text), *rest = copy;
    bool is_known = true;
    for (const char *name; is_known && (name = strsep(&rest, ","));)
        is_known = add_kind(flag->value, name);
    free(copy);
    return is_known ? NULL
                    : "expected any of cpu, wall, threads and contention, with commas, or all";
}

const struct flag_kind FLAG_RECORD_KINDS = {parse_kinds, COMPLETE_NOTHING};
