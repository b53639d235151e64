// LeakSanitizer's suppression files: a line `leak:PATTERN` for each leak that is known.
#pragma once

#include "tools/scan/scan.h"

struct suppression {
    char *pattern;
    uint64_t bytes, objects; // lost, and allocated from a stack that it matches
};

typedef ARRAY(struct suppression) suppression_list;

void suppressions_read_or_die(suppression_list *list, const char *path);
void suppressions_end(suppression_list *list);

// Excuses each lost object whose stack has a function, source file or module that a pattern
// matches, and all that hangs from it. `profile` is the scan's, with its lines and readable names.
void suppressions_apply(suppression_list *list, struct scan *scan, const struct profile *profile);
