// What a report says about the things that it could not see. These die when memory runs out.
#pragma once

#include "tools/analysis/names/names.h"
#include "tools/analysis/stats/coverage.h"
#include "tools/analysis/stats/sampling.h"

#include <jansson.h>
#include <stdio.h>

struct caveats {
    struct coverage coverage;
    // Arrays of sentences, or NULL while they are empty. A warning means that the report may
    // mislead, and a note only says how it was made.
    json_t *warnings, *notes;
};

// Whether the column shows the live heap at one moment, so that RSS and exit bear on it.
bool is_live_heap(const struct measure *measure);

// None of these adds a sentence twice.
void caveats_warn(struct caveats *caveats, const char *text);
void caveats_note(struct caveats *caveats, const char *text);
void caveats_add_warnings_of(struct caveats *caveats, const struct profile *profile);
// Those that bear on a report of one sample type, which is NULL for the default.
void caveats_add_warnings_for(struct caveats *caveats, const struct profile *profile,
                              const char *type);
void caveats_set_coverage(struct caveats *caveats, struct coverage coverage);
// For a report of several profiles, of which at least one has samples.
void caveats_drop_nothing_sampled(struct caveats *caveats);
void caveats_end(struct caveats *caveats);

// A line each: the coverage, the notes and the warnings.
void print_caveats(const struct caveats *caveats, FILE *out);
// Sets `coverage`, and adds to `warnings` and `notes`, which it makes if they are missing.
void json_add_caveats(json_t *document, const struct caveats *caveats);

// Says on stderr which patterns of --fold match nothing in any of the profiles. Some may be NULL.
void mention_idle_folds(const struct naming *naming, const struct profile *const *profiles,
                        size_t count);
