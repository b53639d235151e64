#include "tools/proc/ledger_failure.h"

bool fail_ledger_status(struct failure *failure, const char *name, enum ledger_status status,
                        const struct ledger_header *header) {
    switch (status) {
    case LEDGER_UNREADABLE:
        return fail(failure, "%s: the ledger is cut off", name);
    case LEDGER_FOREIGN:
        return fail(failure, "%s: the ledger's header is missing", name);
    case LEDGER_TOO_NEW:
        return fail(failure,
                    "%s: the ledger has format version %u, and this heaptally reads up to "
                    "version %d; use a newer heaptally",
                    name, header->version, LEDGER_VERSION);
    default:
        return fail(failure, "%s: the ledger is damaged", name);
    }
}
