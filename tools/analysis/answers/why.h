// Where all of a service's memory is, worst first, and what to do about it. It puts together what
// the other questions find. docs/internals/why.md gives the rules.
#pragma once

#include "tools/analysis/stats/caveats.h"
#include "tools/source/series.h"

enum why_kind {
    WHY_LOST,
    WHY_GROWING,
    WHY_FRAGMENTED,
    WHY_UNSEEN,
    WHY_UNCLEAR,
    WHY_STEADY,
    WHY_OTHER,
    WHY_KIND_COUNT
};

const char *why_kind_name(enum why_kind kind); // "lost", "growing" and so on

static inline bool why_is_trouble(enum why_kind kind) {
    return kind <= WHY_FRAGMENTED;
}

// All text is the answer's own, and may quote a profile. What is not known is NULL or 0.
struct why_finding {
    enum why_kind kind;
    bool is_suspicious; // unclear with some sign of a leak, or unseen and growing
    int64_t bytes;
    double bytes_per_hour;
    char *name;       // a row's, or a phrase if there is no `type`. Never NULL
    const char *type; // the column in which `name` is a row
    char *file;
    int64_t line;
    char *place;           // the name with its file and line, for people. Never NULL
    sentence_list callers; // of most of it, the nearest first
    char *library_call;    // the function that allocated for the row, if that is a library's
    char *holder;          // a root's name
    char *holding;         // for people: "held by app.SEEN (list of 1,204) -> dict"
    char *advice;          // what to do
};

// A high-water mark that was much higher than the heap is now, or that the findings are about.
struct why_peak {
    int64_t bytes;      // 0 if there is none to mention
    int64_t time_ns;    // since 1970
    int64_t pid;        // whose it was, if there are several processes
    char *name, *place; // the row that has fallen most since
    int64_t row_bytes;  // what that held
    bool is_shown;      // by the findings, so it needs no sentence
};

struct why_answer {
    char *program;
    int64_t pid;
    size_t process_count;
    int64_t total_bytes; // what the findings add up to
    bool total_is_rss;   // or else it is the heap alone, or what the allocator holds
    bool is_at_peak;     // the findings are of the high-water mark
    double bytes_per_hour;
    ARRAY(struct why_finding) findings; // the worst first
    char *summary;                      // a sentence, if no finding is a trouble
    struct why_peak peak;
    struct caveats caveats;
};

// Takes the profiles of one process or service, one at a time and the oldest first, and keeps only
// what it needs. They must be prepared, as load.h has it, and best with source lines.
struct why_study *why_study_new(void);
void why_study_free(struct why_study *study); // in place of finishing it
void why_study_add(struct why_study *study, const struct profile *profile);
// In place of that, for a look that came just before the only one: it shows whether RSS grows.
void why_study_glance(struct why_study *study, const struct profile *profile);

// Frees the study, and fills an answer, which needs why_answer_end whatever the result. `latest`
// must have been added last, unless it is a peak. `scanned` is NULL, or a profile of the same
// service with holders, and may be `latest`. It fails if that is no profile of a heap.
bool why_study_finish(struct why_study *study, const struct profile *latest,
                      const struct profile *scanned, struct why_answer *answer,
                      struct failure *failure);
void why_answer_end(struct why_answer *answer);
// For an answer about a moment near the peak: fills `peak` from its largest row.
void why_answer_take_as_peak(struct why_answer *answer, int64_t peak_bytes);
// Adds a warning, and takes back any word that all is well.
void why_answer_warn(struct why_answer *answer, const char *warning);

// All of those steps, for an open SERIES_TO_JUDGE. `scanned` may be NULL.
bool find_why(struct why_answer *answer, struct series *series, const struct profile *scanned,
              struct failure *failure);

// What /proc tells of processes whose heaps cannot be read.
struct kernel_account {
    const char *program;
    int64_t pid;
    size_t process_count;
    int64_t anonymous_bytes, file_bytes, shared_bytes;
    double bytes_per_hour; // of the anonymous
};

void find_why_unprofiled(struct why_answer *answer, const struct kernel_account *account,
                         const char *next_step);
