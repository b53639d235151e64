#include "tools/formats/pprof_fields.h"

#include <protobuf-c/protobuf-c.h>

static bool cut_off(struct pprof_cursor *cursor) {
    cursor->state = CURSOR_CUT_OFF;
    return false;
}

static bool malformed(struct pprof_cursor *cursor) {
    cursor->state = CURSOR_MALFORMED;
    return false;
}

bool pprof_take_long_number(struct pprof_cursor *cursor, uint64_t *number) {
    uint64_t sum = 0;
    const uint8_t *next = cursor->next;
    for (int shift = 0; shift < 64; shift += 7) {
        if (next == cursor->end)
            return cut_off(cursor);
        sum |= (uint64_t)(*next & 0x7f) << shift;
        if (*next++ < 0x80) {
            cursor->next = next;
            *number = sum;
            return true;
        }
    }
    return malformed(cursor);
}

static bool take_number(struct pprof_cursor *cursor, uint64_t *number) {
    return cursor->next == cursor->end ? cut_off(cursor) : pprof_next_number(cursor, number);
}

static bool skip(struct pprof_cursor *cursor, uint64_t size) {
    if (size > (size_t)(cursor->end - cursor->next))
        return cut_off(cursor);
    cursor->next += size;
    return true;
}

static inline bool take_value(struct pprof_cursor *cursor, unsigned wire_type,
                              struct pprof_field *field) {
    switch (wire_type) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        return take_number(cursor, &field->value);
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        if (!take_number(cursor, &field->value))
            return false;
        field->bytes = cursor->next;
        return skip(cursor, field->value);
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        return skip(cursor, 8);
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        return skip(cursor, 4);
    default:
        return malformed(cursor);
    }
}

static bool has_right_type(uint64_t number, unsigned wire_type) {
    bool is_message = number <= FIELD_STRING || number == FIELD_PERIOD_TYPE;
    if (wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        return is_message || number == FIELD_COMMENT;
    return wire_type == PROTOBUF_C_WIRE_TYPE_VARINT && !is_message;
}

bool pprof_next_inner_field(struct pprof_cursor *cursor, struct pprof_field *field) {
    for (uint64_t key; pprof_next_number(cursor, &key);) {
        *field = (struct pprof_field){.number = key >> 3};
        if (field->number == 0)
            return malformed(cursor);
        if (!take_value(cursor, key & 7, field))
            return false;
        if ((key & 7) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED ||
            (key & 7) == PROTOBUF_C_WIRE_TYPE_VARINT)
            return true;
    }
    return false;
}

bool pprof_next_field(struct pprof_cursor *cursor, struct pprof_field *field) {
    for (uint64_t key; pprof_next_number(cursor, &key);) {
        *field = (struct pprof_field){.number = key >> 3};
        bool is_known = field->number < FIELD_END;
        if (field->number == 0 || (is_known && !has_right_type(field->number, key & 7)))
            return malformed(cursor);
        if (!take_value(cursor, key & 7, field))
            return false;
        if (is_known)
            return true;
    }
    return false;
}
