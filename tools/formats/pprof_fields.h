// Splits a pprof file into its top-level fields, so that protobuf-c can decode one at a time:
// given the whole file, it would need fifty times the file's size in memory.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// As in dump/profile/profile.proto.
enum pprof_field_number {
    FIELD_SAMPLE_TYPE = 1,
    FIELD_SAMPLE,
    FIELD_MAPPING,
    FIELD_LOCATION,
    FIELD_FUNCTION,
    FIELD_STRING,
    FIELD_DROP_FRAMES,
    FIELD_KEEP_FRAMES,
    FIELD_TIME,
    FIELD_DURATION,
    FIELD_PERIOD_TYPE,
    FIELD_PERIOD,
    FIELD_COMMENT,
    FIELD_DEFAULT_TYPE,
    FIELD_END,
};

struct pprof_field {
    uint64_t number;
    uint64_t value;       // or the size of `bytes`
    const uint8_t *bytes; // NULL for a number
};

// Start one as {bytes, bytes + size}.
struct pprof_cursor {
    const uint8_t *next, *end;
    enum { CURSOR_GOOD, CURSOR_CUT_OFF, CURSOR_MALFORMED } state;
};

// The slow path of pprof_next_number. Most numbers in a profile take one byte.
bool pprof_take_long_number(struct pprof_cursor *cursor, uint64_t *number);

// Both return false at the end of the data, and at a fault, which `state` then names.
// Unknown fields are passed over, and a known one of the wrong wire type is a fault.
bool pprof_next_field(struct pprof_cursor *cursor, struct pprof_field *field);
static inline bool pprof_next_number(struct pprof_cursor *cursor, uint64_t *number) {
    if (cursor->next == cursor->end)
        return false;
    if (*cursor->next >= 0x80)
        return pprof_take_long_number(cursor, number);
    *number = *cursor->next++;
    return true;
}

// The same for the fields of a record, known or not. It passes over those of a fixed width.
bool pprof_next_inner_field(struct pprof_cursor *cursor, struct pprof_field *field);
