// From a command's argument and flags to a profile with holders.
#pragma once

#include "tools/cli/command.h"
#include "tools/scan/scan.h"

struct scan_flags {
    struct process_access access;
    struct scan_options options;
    bool all; // a process with its descendants, or EVERY_PROCESS
};

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): these are initializers
#define SCAN_MEMORY_FLAG(options)                                                                  \
    {"scan-memory", &FLAG_SIZE, &(options)->allowed_bytes, "SIZE",                                 \
     .help = "refuse a scan that needs more memory than this (default: half of what is free)"}

#define SCAN_FLAGS(flags)                                                                          \
    {"pause", &FLAG_SWITCH, &(flags)->access.pauses,                                               \
     .help = "stop the process during the scan, so that no pointer moves and registers are seen"}, \
    {"read-swap", &FLAG_SWITCH, &(flags)->access.reads_swap,                                       \
     .help = "also scan what is in swap, which brings it back into memory"},                       \
    SCAN_MEMORY_FLAG(&(flags)->options)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

static inline bool scan_flags_are_given(const struct scan_flags *flags) {
    return flags->access.pauses || flags->access.reads_swap || flags->options.allowed_bytes;
}

// Whether an argument is a process, EVERY_PROCESS or a core dump, and not a profile.
bool can_be_scanned(const char *argument);

// Returns NULL on failure. The profile's names are not demangled.
struct profile *scan_argument(const char *argument, const struct scan_flags *flags,
                              struct failure *failure);
