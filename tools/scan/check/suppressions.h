// Suppressions for leaks that are known: LeakSanitizer's lines, and valgrind's blocks.
#pragma once

#include "tools/scan/check/valgrind_stacks.h"
#include "tools/scan/scan.h"

struct suppression {
    char *pattern;         // LeakSanitizer's, or the name of valgrind's block
    frame_patterns frames; // only valgrind's have these
    bool skips_direct, skips_indirect;
    bool is_programs_own;    // it holds only for processes that have it
    bool is_idle;            // and the latest does not
    uint64_t bytes, objects; // lost, and allocated from a stack that it matches
};

typedef ARRAY(struct suppression) suppression_list;

void suppressions_read_or_die(suppression_list *list, const char *path);
// Reads the file that LSAN_OPTIONS names, if any.
void suppressions_read_lsan_options_or_die(suppression_list *list);
// Adds those of the scanned process's __lsan_default_suppressions.
void suppressions_take_programs_own(suppression_list *list, const struct scan *scan);
void suppressions_end(suppression_list *list);

// Excuses each lost object whose stack a suppression matches, and all that hangs from it. `profile`
// is the scan's, with its lines and readable names.
void suppressions_apply(suppression_list *list, struct scan *scan, const struct profile *profile);
