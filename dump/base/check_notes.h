// What libheaptally-check.so tells the command, beyond the ledger. LEDGER_ADDRESS_CHECK_NOTES leads
// here. The two are always of one release, and this is never stored.
#pragma once

#include <stdint.h>

enum { QUARANTINE_SLOTS = 4096 + 128 + 8, MADE_STACK_SLOTS = 4096, DEPARTURE_SLOTS = 1024 };

struct check_notes {
    uint64_t default_suppressions; // the address of the program's text, or 0
    uint64_t was_refused_ptrace;
    uint64_t has_made_stacks;
    // Blocks that the program has freed and jemalloc has not yet been given, or 0.
    uint64_t quarantine[QUARANTINE_SLOTS];
    // Stacks that went to makecontext or sigaltstack. Some are gone, and some have been displaced.
    struct made_stack {
        uint64_t start, limit;
    } made_stacks[MADE_STACK_SLOTS];
    // Where swapcontext left a stack. One is out of date if the stack has another address there.
    struct departure {
        uint64_t stack_pointer, return_address;
    } departures[DEPARTURE_SLOTS];
};
