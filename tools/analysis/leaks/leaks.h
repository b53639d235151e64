// Gives each row of one or more heap profiles a verdict: leak, steady or unclear.
// docs/internals/leaks.md explains the tests. Nothing here prints or exits.
#pragma once

#include "tools/analysis/names/names.h"

// The worst first.
enum leak_verdict { VERDICT_LEAK, VERDICT_UNCLEAR, VERDICT_STEADY };

const char *leak_verdict_name(enum leak_verdict verdict); // "leak", "unclear" or "steady"

struct leak_row {
    const char *name;
    enum leak_verdict verdict;
    bool is_suspicious;    // a leak, or unclear with some sign of one
    bool may_be_buffer;    // unclear, and its objects are larger than all that it has freed
    bool is_faint;         // unclear, and with no more than a sample or two
    double bytes_per_hour; // 0 for a steady row, and where nothing is known
    double
        live_bytes; // in the last dump of the process that the verdict is about, or of its service
    size_t dump;    // that dump's number
    uint64_t stack; // if only some stacks earned the verdict, the worst of them; else 0
    char reason[320]; // one sentence, which quotes nothing from a profile
};

struct leak_report {
    // The suspicious by verdict and then the fastest growth; then the rest, the largest first.
    ARRAY(struct leak_row) rows;
    ARRAY(const char *) notes; // sentences that qualify the verdicts; show them all
    size_t dump_count, process_count;
};

struct leak_dump {
    const struct profile *profile;
    // The row that a sample belongs to, or NULL to leave it out. The name is copied.
    const char *(*row_name)(void *context, size_t sample);
    void *context;
};

// Takes dumps one at a time, in any order and of any number of processes, and keeps only what it
// needs of each. Pass over those that leave_out_endings marks.
struct leak_study *leak_study_new(void);
void leak_study_free(struct leak_study *study);

// Judges mapped_space or mapped_resident in place of the live heap. Call it before adding a dump.
// The name must outlive the study.
void leak_study_choose_type(struct leak_study *study, const char *type);

// Returns NULL, or why the dump is of no use, as words to follow its name: "is a peak profile...".
const char *leak_study_add(struct leak_study *study, const struct leak_dump *dump);
// The same, with the rows that `namer` gives.
const char *leak_study_add_named(struct leak_study *study, const struct profile *profile,
                                 struct namer *namer);

// Dumps that were of use are numbered from 0. Whether this one is its process's latest so far.
bool leak_study_is_latest(const struct leak_study *study, size_t source);
// The earliest dump of the same process; for a service, of its oldest process.
size_t leak_study_first_of(const struct leak_study *study, size_t source);

// Stands for a sample's stack in every dump of a process.
uint64_t leak_stack_of(const struct profile *profile, size_t sample);

// For what grows now: forgets each process that is not in the last dump that was added.
void leak_study_drop_ended(struct leak_study *study);

// Call it once. The report lasts as long as the study.
const struct leak_report *leak_study_finish(struct leak_study *study);
