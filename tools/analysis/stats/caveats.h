// What an answer could not see. Every answer has these, and every report shows them.
#pragma once

#include "tools/analysis/stats/coverage.h"
#include "tools/analysis/stats/sampling.h"

typedef ARRAY(char *) sentence_list;

// A zeroed one has none. The sentences may quote untrusted text.
struct caveats {
    struct coverage coverage;
    sentence_list warnings; // the answer may mislead
    sentence_list notes;    // these only say how it was made
};

// Whether the column shows the live heap at one moment, so that RSS and exit bear on it.
bool is_live_heap(const struct measure *measure);

// None of these adds a sentence twice.
void caveats_warn(struct caveats *caveats, const char *text);
void caveats_note(struct caveats *caveats, const char *text);
void caveats_add_warnings_of(struct caveats *caveats, const struct profile *profile);
// With those that bear only on one sample type, which is NULL for the default.
void caveats_add_warnings_for(struct caveats *caveats, const struct profile *profile,
                              const char *type);
// The sentences of another answer.
void caveats_add(struct caveats *caveats, const struct caveats *other);
void caveats_set_coverage(struct caveats *caveats, struct coverage coverage);

// For an answer from several profiles, of which at least one has samples.
void caveats_drop_nothing_sampled(struct caveats *caveats);
void caveats_end(struct caveats *caveats);
