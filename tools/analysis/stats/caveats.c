#include "tools/analysis/stats/caveats.h"

#include <string.h>

#include "dump/profile/heap_profile.h"
#include "tools/analysis/stats/facts.h"
#include "tools/base/memory.h"

// Each of many dumps may have a warning with a figure of its own. Only so many are searched.
enum { MOST_COMPARED = 1000 };

static void add_once(sentence_list *list, const char *text) {
    for (size_t i = 0; i < list->count && i < MOST_COMPARED; i++)
        if (strcmp(list->items[i], text) == 0)
            return;
    *APPEND(*list) = strdup(text);
}

bool is_live_heap(const struct measure *measure) {
    return measure->kind.family == FAMILY_HEAP && !measure->is_cumulative && !measure->is_peak &&
           !measure->kind.is_free_space;
}

void caveats_warn(struct caveats *caveats, const char *text) {
    add_once(&caveats->warnings, text);
}

void caveats_note(struct caveats *caveats, const char *text) {
    add_once(&caveats->notes, text);
}

void caveats_set_coverage(struct caveats *caveats, struct coverage coverage) {
    caveats->coverage = coverage;
    if (*coverage.warning)
        caveats_warn(caveats, coverage.warning);
}

static void add_facts(struct caveats *caveats, const struct profile *profile, const char *key) {
    size_t position = 0;
    for (const char *text; (text = profile_next_fact(profile, key, &position));)
        caveats_warn(caveats, text);
}

void caveats_add_warnings_of(struct caveats *caveats, const struct profile *profile) {
    add_facts(caveats, profile, FACT_WARNING);
}

void caveats_add_warnings_for(struct caveats *caveats, const struct profile *profile,
                              const char *type) {
    caveats_add_warnings_of(caveats, profile);
    const struct kind *kind = type ? kind_named(type) : NULL;
    if (!kind)
        return;
    char *key = format_text(FACT_WARNING_OF "%s", kind->name);
    add_facts(caveats, profile, key);
    free(key);
    if (kind->family == FAMILY_MAPPINGS)
        caveats_drop_nothing_sampled(caveats);
}

void caveats_add(struct caveats *caveats, const struct caveats *other) {
    ARRAY_EACH (text, other->warnings)
        caveats_warn(caveats, *text);
    ARRAY_EACH (text, other->notes)
        caveats_note(caveats, *text);
}

void caveats_drop_nothing_sampled(struct caveats *caveats) {
    size_t kept = 0;
    ARRAY_EACH (text, caveats->warnings)
        if (says_nothing_was_sampled(*text))
            free(*text);
        else
            caveats->warnings.items[kept++] = *text;
    caveats->warnings.count = kept;
}

void caveats_end(struct caveats *caveats) {
    ARRAY_EACH (text, caveats->warnings)
        free(*text);
    ARRAY_EACH (text, caveats->notes)
        free(*text);
    free(caveats->warnings.items);
    free(caveats->notes.items);
    *caveats = (struct caveats){0};
}
