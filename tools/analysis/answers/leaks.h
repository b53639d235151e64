// Which memory will never come back: a verdict for each row of a series.
#pragma once

#include "tools/analysis/leaks/leaks.h"
#include "tools/analysis/names/callers.h"
#include "tools/analysis/stats/holdings.h"
#include "tools/source/series.h"

// A zeroed one asks about the live heap.
struct leaks_question {
    const char *type; // mapped_space or mapped_resident; NULL for inuse_space
    struct naming naming;
    struct filter filter;
};

// Only each process's latest dump keeps its profile, its namer and its holdings.
struct studied_dump {
    const char *name;
    struct residence residence; // from before the filters
    struct profile *profile;
    struct namer *namer;
    struct holdings holdings; // zeroed unless its heap was scanned
};

struct leak_detail {
    // Where one stack earned the verdict it is that stack's: the row's heaviest may be innocent.
    struct chain callers;
    const struct holding *holding; // what a scan found of the row, or NULL
    bool is_recycled;              // most of it is: see recycling.h
};

struct leaks_answer {
    const struct leaks_question *question;
    const char *type; // the column that was judged
    const struct leak_report *report;
    struct leak_detail *details;      // one for each of its rows
    ARRAY(struct studied_dump) dumps; // by the study's numbers
    struct caveats caveats;           // the report has notes of its own too
    struct leak_study *study;
};

// Reads all of an open SERIES_TO_JUDGE, whose options have no filter, and which must outlast the
// answer.
bool find_leaks(struct leaks_answer *answer, struct series *series,
                const struct leaks_question *question, struct failure *failure);
void leaks_answer_end(struct leaks_answer *answer);
