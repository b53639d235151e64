// An account of RSS while it is being drawn up. Each finding takes its bytes out of the total, and
// what is left is "other".
#pragma once

#include "tools/analysis/answers/why_parts.h"
#include "tools/analysis/stats/coverage.h"
#include "tools/analysis/stats/memory_account.h"

enum { MOST_TROUBLES = 4 }; // so that the answer fits a screen

struct drawing {
    struct why_answer *answer;
    const struct profile *profile;
    struct memory_account account; // zeroed if there is none
    struct residence residence, growth;
    double hours; // over which that growth came
    int64_t least_bytes;
};

// Of the account's line with this key, or 0.
int64_t drawing_line_bytes(const struct drawing *drawing, const char *key);
int64_t drawing_unplaced_bytes(const struct drawing *drawing);
// Whether so much memory outside live objects is worth a finding.
bool drawing_is_notable(const struct drawing *drawing, int64_t bytes);
// The caller ends the list with why_end_rows.
why_finding_list drawing_rows(const struct drawing *drawing, const char *type,
                              const struct leak_report *verdicts, const struct profile *scanned);

// why_outside.c: free space, mappings, stacks and whatever else no live object accounts for.
void draw_outside_the_heap(struct drawing *drawing, const struct leak_report *verdicts);
// why_heap.c: the live objects. Returns how many of their bytes have no verdict.
int64_t draw_heap(struct drawing *drawing, const struct leak_report *verdicts,
                  const struct profile *scanned);

// These take over the phrase, the row's contents and the advice.
struct why_finding *why_add_phrase(struct why_answer *answer, enum why_kind kind, int64_t bytes,
                                   char *phrase, const char *advice);
struct why_finding *why_add_row(struct why_answer *answer, struct why_finding *row);
void why_set_advice(struct why_finding *finding, char *advice);

int64_t why_bytes_in(const why_finding_list *findings);
void why_end_rows(why_finding_list *rows);
// For qsort, on findings.
int why_worst_first(const void *left, const void *right);
