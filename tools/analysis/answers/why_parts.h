// What the files behind why.h share. why_drawing.h has the account, why_rows.c finds the rows in
// it, and why_advice.c has the words.
#pragma once

#include "tools/analysis/answers/why.h"
#include "tools/analysis/leaks/leaks.h"

typedef __typeof__(((struct why_answer *)0)->findings) why_finding_list;

// Rows are named for the user's own code, as far as that can be told from installed code.
#define WHY_NAMING ((struct naming){.passes_installed = true})

// What lies behind a finding, for its advice.
enum why_cause {
    CAUSE_PLAIN,
    CAUSE_IN_CYCLES,
    CAUSE_NEVER_RELEASED,
    CAUSE_THROUGH_ANOTHER,
    CAUSE_HELD,
    CAUSE_DOUBTFUL,
    CAUSE_UNCOLLECTED,
    CAUSE_MAPPED,
    CAUSE_AT_PEAK,
};

struct row_question {
    const struct profile *profile;
    const char *type;
    const struct leak_report *verdicts; // of the rows of WHY_NAMING, or NULL
    const struct profile *scanned;      // or NULL
    int64_t least_bytes;                // smaller findings get only their name
    double heap_bytes_per_hour;         // the pace at which the live heap is seen to grow, or 0
    int64_t member;                     // of a service, whose samples alone count; or -1
};

// Appends a finding for each row, split by what the scan found, and for each Python holder. The
// largest comes first. They add up to the column's total.
void why_find_rows(const struct row_question *question, why_finding_list *findings);
void why_finding_end(struct why_finding *finding);

// The caller frees it. `reason` is that of the row's verdict. Both may be NULL.
char *why_advice_for_row(const struct why_finding *finding, enum why_cause cause,
                         const char *reason);
