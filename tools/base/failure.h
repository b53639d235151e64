// Why something failed, for code that must not print or exit.
#pragma once

#include <stdbool.h>

// The causes that some caller treats differently from the rest.
enum failure_cause {
    CAUSE_OTHER,
    CAUSE_GONE,       // no such process, or it has exited or replaced its program since
    CAUSE_UNPROFILED, // it has no ledger, or none yet
    CAUSE_REFUSED,    // the kernel does not let this user in
    CAUSE_BUSY,       // somebody else has a rate window open
    CAUSE_LEFT_OUT,   // a directory's file cannot be read, and the rest can do without it
};

struct failure {
    char text[4608]; // one line; it may quote untrusted text, so show it with say or die
    enum failure_cause cause;
};

// Both word the failure, and return false so that a caller can return their result. `fail` gives
// it CAUSE_OTHER.
__attribute__((format(printf, 2, 3))) bool fail(struct failure *failure, const char *format, ...);
__attribute__((format(printf, 3, 4))) bool
fail_because(struct failure *failure, enum failure_cause cause, const char *format, ...);
