// Why a process, a ledger file or a core dump could not be read.
#pragma once

#include "dump/ledger/snapshot.h"

enum ledger_cause {
    CAUSE_OTHER,
    CAUSE_GONE,       // no such process, or it has exited or replaced its program since
    CAUSE_UNPROFILED, // it has no ledger, or none yet
    CAUSE_REFUSED,    // the kernel does not let this user in
    CAUSE_BUSY,       // somebody else has a rate window open
};

struct ledger_error {
    enum ledger_cause cause;
    char text[4608]; // one line that names the process or file; it may quote untrusted paths
};

// Both return false, so that a caller can return their result.
__attribute__((format(printf, 3, 4))) bool
ledger_fail(struct ledger_error *error, enum ledger_cause cause, const char *format, ...);
// Words a status other than LEDGER_OK. `name` is a file's name, or "process 123".
bool ledger_fail_status(struct ledger_error *error, const char *name, enum ledger_status status,
                        const struct ledger_header *header);
