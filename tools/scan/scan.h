// Scans a heap for what is lost and what holds the rest. docs/internals/scan.md describes the
// method.
#pragma once

#include "tools/scan/fates.h"
#include "tools/scan/ownership.h"
#include "tools/scan/python_scan.h"

struct scan_options {
    uint64_t allowed_bytes; // 0 for half of what is free
    bool names_fields;      // reads DWARF, which can take longer than the scan
    bool skips_inherited;   // leaves out what a forked child got from its parent
    // Finds no holders, and keeps only the samples that are not held. It is for a process that is
    // ending, and several times as quick.
    bool only_finds_losses;
    uint64_t hurry_ns; // from then on, by CLOCK_MONOTONIC, only passes that are needed; or 0
    // No repeat of the search of Python's objects may end after this; or 0. Without those repeats a
    // loss is only doubtful.
    uint64_t deadline_ns;
    struct symbolize_options symbols;
    struct modules *earlier_modules; // see modules.h
};

// Stand in for a sample's object.
#define SAMPLE_FREED (NO_OBJECT - 1) // it did not live through the scan
#define SAMPLE_NOT_FOUND NO_OBJECT

struct scan {
    struct scanned_heap scanned;
    struct snapshot snapshot; // from before the first pass; its samples are the oldest first
    struct profile *account;  // holds only the facts on resident memory at that moment
    uint32_t *objects;        // of each sample
    struct sweep first;
    struct graph graph;
    struct ownership ownership;
    struct suspects suspects;
    struct python_scan python;
    uint64_t dropped_bytes; // of the samples that only_finds_losses left out
    unsigned pass_count;
    uint64_t hurry_ns, deadline_ns;
    bool missed_deadline;
    bool is_settled; // the last passes found no suspect to be held
    bool has_unread_swap;
};

// Fills `scan`, which needs scan_end whatever the result. The target and options must outlast it.
bool scan_heap(struct scan *scan, struct target *target, const struct scan_options *options,
               struct failure *failure);
void scan_end(struct scan *scan);

static inline enum fate scan_fate(const struct scan *scan, size_t sample) {
    uint32_t id = scan->objects[sample];
    return id >= SAMPLE_FREED ? FATE_FREE : scan->suspects.fates[id];
}

// Where this is PYTHON_FOREIGN, the sample's fate is all that is known of it.
static inline enum python_fate scan_python_fate(const struct scan *scan, size_t sample) {
    return scan->python.findings && scan->objects[sample] < SAMPLE_FREED
               ? scan->python.findings[sample].fate
               : PYTHON_FOREIGN;
}

enum loss_flag {
    LOSS_DIRECT = 1,   // no other lost object points to it, or it is the first of its cycle
    LOSS_IN_CYCLE = 2, // it is in a cycle that nothing else points to, or hangs from one
};

// Each object's loss_flags, which the caller frees; or NULL if no sample is lost.
uint8_t *scan_losses(const struct scan *scan);

// The heap as it was when the scan began, with the findings as labels. NULL on failure.
struct profile *scan_profile(const struct scan *scan, struct failure *failure);
