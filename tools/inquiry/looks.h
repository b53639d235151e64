// Profiles of a running service, taken one after another, and a scan of it if that is cheap.
#pragma once

#include "tools/inquiry/inquiry.h"

struct looks {
    pid_t root;
    const struct inquiry *inquiry;
    struct symbolizer *symbolizer;
    ARRAY(struct profile *) taken; // the oldest first, and not yet prepared
    struct profile *scanned;       // the latest, or NULL
    char *scan_problem;            // why there is none, as a sentence; or NULL
};

struct looks looks_begin(pid_t root, const struct inquiry *inquiry);
void looks_end(struct looks *looks);

// Of many, it keeps only some, which are spread over the whole time.
bool looks_take(struct looks *looks, struct failure *failure);
// Call it after a look, whose sizes tell whether a scan would take too long.
void looks_scan(struct looks *looks);

// Adds names and lines.
void looks_prepare(struct looks *looks, struct profile *profile);
// Judges the looks from `first` up to `end`, and then `last`, if that is not NULL. Those before
// `first` only show whether RSS grows.
bool looks_answer(struct looks *looks, size_t first, size_t end, struct profile *last,
                  struct why_answer *answer, struct failure *failure);

int64_t column_total(const struct profile *profile, const char *type); // 0 if it has none
