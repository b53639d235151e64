// What the parts of the ledger's reader share. snapshot.h is its interface to everything else.
#pragma once

#include "dump/ledger/ledger_scan.h"

#include <stdlib.h>
#include <string.h>

// Records refer to each other by ref. So what is read of them goes in arrays of structs that start
// with a `ref`, in the order of the ledger, where FIND_BY_REF can search for it.
static inline int compare_refs(const void *key, const void *item) {
    ledger_ref wanted = *(const ledger_ref *)key, found = *(const ledger_ref *)item;
    return (wanted > found) - (wanted < found);
}

#define FIND_BY_REF(array, wanted_ref)                                                           \
    ((array).count ? bsearch(&(wanted_ref), (array).items, (array).count, sizeof *(array).items, \
                             compare_refs)                                                       \
                   : NULL)

// False if the sum has passed what a sound ledger can hold.
static inline bool add_checked(uint64_t *sum, uint64_t amount) {
    *sum += amount;
    return amount <= LEDGER_VALUE_MAX && *sum <= LEDGER_VALUE_MAX;
}

// Copies bytes into the snapshot's text, and says where.
static inline enum ledger_status add_text(struct snapshot *snapshot, const char *text, size_t size,
                                          size_t *at) {
    *at = snapshot->text.count;
    char *copy = ARRAY_EXTEND(snapshot->text, size);
    if (!copy)
        return LEDGER_NO_MEMORY;
    memcpy(copy, text, size);
    return LEDGER_OK;
}
