#include "tools/process/ledger_error.h"

#include <stdarg.h>
#include <stdio.h>

bool ledger_fail(struct ledger_error *error, enum ledger_cause cause, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    error->cause = cause;
    return false;
}

bool ledger_fail_status(struct ledger_error *error, const char *name, enum ledger_status status,
                        const struct ledger_header *header) {
    switch (status) {
    case LEDGER_UNREADABLE:
        return ledger_fail(error, CAUSE_OTHER, "%s: the ledger is cut off", name);
    case LEDGER_FOREIGN:
        return ledger_fail(error, CAUSE_OTHER, "%s: the ledger's header is missing", name);
    case LEDGER_TOO_NEW:
        return ledger_fail(error, CAUSE_OTHER,
                           "%s: the ledger has format version %u, and this heaptally reads up to "
                           "version %d; use a newer heaptally",
                           name, header->version, LEDGER_VERSION);
    case LEDGER_NO_MEMORY:
        return ledger_fail(error, CAUSE_OTHER, "%s: out of memory", name);
    default:
        return ledger_fail(error, CAUSE_OTHER, "%s: the ledger is damaged", name);
    }
}
