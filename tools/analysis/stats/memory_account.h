// Accounts for a process's resident memory at the time of a dump. docs/memory.md explains the
// lines. Nothing here allocates, prints or exits.
#pragma once

#include "dump/base/units.h"
#include "dump/profile/profile.h"

// Less memory than this, outside the heap, is the ordinary data of a program and its libraries.
#define NOTABLE_BYTES ((int64_t)(16 * MIB))

#define MEMORY_LINES_MAX 17
#define MEMORY_NOTES_MAX 7

struct memory_line {
    const char *key;   // for JSON: "slab_free"
    const char *title; // for people: "free space in slabs"
    int64_t bytes;     // may be negative in "untouched" and "unplaced"
};

struct memory_account {
    int64_t total_bytes; // what the lines add up to
    bool total_is_rss;   // false without /proc: it is then only what jemalloc holds
    int64_t swapped_bytes;
    struct memory_line lines[MEMORY_LINES_MAX]; // those that could not be measured are left out
    size_t line_count;
    const char *notes[MEMORY_NOTES_MAX]; // sentences that say what could not be split
    size_t note_count;
};

// False if the profile holds no measurements: it is another tool's, a peak or a merged profile,
// or of a process that had ended. False too if it was filtered, and so is only part of the heap.
bool memory_account_of(const struct profile *profile, struct memory_account *account);
