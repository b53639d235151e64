// A record that can change has a word that shows it: a seqlock's sequence, or the `born` of its
// present use. The kernel copies another process's memory in no particular order, so one copy
// cannot show that this word was the same before and after the rest was read. The record is
// therefore copied three times, and the middle copy is good if the word agrees in the other two.
#include "dump/ledger/ledger_scan.h"

#include <stdlib.h>
#include <string.h>

// A writer can change a record faster than another process can read it thrice.
enum { MOST_TRIES = 200 };

struct block_copies {
    uint64_t before[LEDGER_BLOCK_BYTES / 8], middle[LEDGER_BLOCK_BYTES / 8],
        after[LEDGER_BLOCK_BYTES / 8];
};

enum verdict {
    STEADY,
    COUNTING, // it is the same record, but its counters may be a few operations apart
    CHANGED,
};

static enum verdict judge_site(const void *before, const void *after) {
    uint32_t first = ((const struct ledger_site *)before)->sequence;
    return first == ((const struct ledger_site *)after)->sequence && first % 2 == 0 ? STEADY
                                                                                    : COUNTING;
}

static enum verdict judge_labelled_site(const void *before, const void *after) {
    uint64_t born = ((const struct ledger_labelled_site *)before)->born;
    if (!born || born != ((const struct ledger_labelled_site *)after)->born)
        return CHANGED;
    return judge_site(before, after);
}

static enum verdict judge_sample(const void *before, const void *after) {
    uint64_t born = ((const struct ledger_sample *)before)->born;
    return born && born != LEDGER_BORN_REWRITING &&
                   born == ((const struct ledger_sample *)after)->born
               ? STEADY
               : CHANGED;
}

// The parts of a mapping that was cut share its `born`, and one may reuse the record of another.
static enum verdict judge_mapping(const void *before, const void *after) {
    return memcmp(before, after, sizeof(struct ledger_sample)) == 0 ? judge_sample(before, after)
                                                                    : CHANGED;
}

// These may give any number: the caller checks it against the block.
static size_t module_tail_bytes(const void *record, size_t record_bytes) {
    return ((const struct ledger_module *)record)->size_bytes - record_bytes;
}

static size_t stack_tail_bytes(const void *record, size_t record_bytes) {
    (void)record_bytes;
    return ((const struct ledger_stack *)record)->unit_count * sizeof(uint16_t);
}

static size_t function_tail_bytes(const void *record, size_t record_bytes) {
    (void)record_bytes;
    return ((const struct ledger_function *)record)->text_bytes;
}

static const struct record_shape {
    size_t (*tail_bytes)(const void *record, size_t record_bytes); // NULL if its size is fixed
    enum verdict (*judge)(const void *before, const void *after);  // NULL if it never changes
    bool is_reused;
    size_t born_offset; // if is_reused: of the word that is 0 in an unused record
} SHAPES[LEDGER_KIND_COUNT] = {
    [LEDGER_MODULES] = {.tail_bytes = module_tail_bytes},
    [LEDGER_STACKS] = {.tail_bytes = stack_tail_bytes},
    [LEDGER_FUNCTIONS] = {.tail_bytes = function_tail_bytes},
    [LEDGER_SITES] = {.judge = judge_site},
    [LEDGER_LABELLED_SITES] = {NULL, judge_labelled_site, true,
                               offsetof(struct ledger_labelled_site, born)},
    [LEDGER_SAMPLES] = {NULL, judge_sample, true, offsetof(struct ledger_sample, born)},
    [LEDGER_MAPPING_SITES] = {.judge = judge_site},
    [LEDGER_LABELLED_MAPPING_SITES] = {NULL, judge_labelled_site, true,
                                       offsetof(struct ledger_labelled_site, born)},
    [LEDGER_MAPPINGS] = {NULL, judge_mapping, true, offsetof(struct ledger_sample, born)},
    [LEDGER_LIFETIMES] = {.judge = judge_site},
};
_Static_assert(offsetof(struct ledger_lifetimes, sequence) ==
                   offsetof(struct ledger_site, sequence),
               "judge_site serves both");

static bool read_bytes(const struct ledger_scan *scan, uint64_t offset, void *buffer, size_t size) {
    return size == 0 || scan->source->read(scan->source->context, offset, buffer, size);
}

// Copies bytes of the ledger to the same place in the copies as they have in their block.
static bool copy(struct ledger_scan *scan, uint64_t offset, size_t size, bool thrice) {
    size_t word = offset % LEDGER_BLOCK_BYTES / 8;
    return (!thrice || read_bytes(scan, offset, scan->copies->before + word, size)) &&
           read_bytes(scan, offset, scan->copies->middle + word, size) &&
           (!thrice || read_bytes(scan, offset, scan->copies->after + word, size));
}

// Leaves the record good in the middle copy, or clears *is_present.
static bool settle(struct ledger_scan *scan, enum ledger_kind kind, uint64_t offset,
                   bool *is_present) {
    const struct record_shape *shape = &SHAPES[kind];
    size_t word = offset % LEDGER_BLOCK_BYTES / 8;
    const uint64_t *before = scan->copies->before + word, *after = scan->copies->after + word;
    for (int tries = 1;; tries++) {
        enum verdict verdict = shape->judge(before, after);
        *is_present = verdict != CHANGED;
        bool was_unused = shape->is_reused && before[shape->born_offset / 8] == 0;
        if (verdict == STEADY || was_unused || tries == MOST_TRIES)
            return true;
        if (!copy(scan, offset, ledger_record_bytes(kind), true))
            return false;
    }
}

static bool is_sound(const struct ledger_block *block, enum ledger_kind kind) {
    size_t alignment = SHAPES[kind].tail_bytes ? sizeof(uint16_t) : sizeof(uint64_t);
    return block->used_bytes >= sizeof *block && block->used_bytes <= LEDGER_BLOCK_BYTES &&
           block->used_bytes % sizeof(uint64_t) == 0 &&
           block->record_bytes >= ledger_record_bytes(kind) && block->record_bytes % alignment == 0;
}

static enum ledger_status scan_block(struct ledger_scan *scan, uint64_t start,
                                     enum ledger_kind kind, record_visitor *visit, void *context) {
    const struct record_shape *shape = &SHAPES[kind];
    struct ledger_block block;
    if (!read_bytes(scan, start, &block, sizeof block))
        return LEDGER_UNREADABLE;
    if (scan->version == 1)
        block.record_bytes = ledger_record_bytes(kind);
    if (!is_sound(&block, kind))
        return LEDGER_DAMAGED;
    bool may_change = shape->judge && scan->source->is_running;
    if (!copy(scan, start + sizeof block, block.used_bytes - sizeof block, may_change))
        return LEDGER_UNREADABLE;
    for (size_t at = sizeof block; at < block.used_bytes;) {
        size_t left = block.used_bytes - at;
        if (left < block.record_bytes)
            return LEDGER_DAMAGED;
        const char *fields = (const char *)scan->copies->middle + at;
        struct scanned_record record = {
            .ref = (ledger_ref)((start + at) / 8),
            .fields = fields,
            .tail = fields + block.record_bytes,
            .tail_bytes = shape->tail_bytes ? shape->tail_bytes(fields, block.record_bytes) : 0,
        };
        if (record.tail_bytes > left - block.record_bytes)
            return LEDGER_DAMAGED;
        bool is_present = true;
        if (may_change && !settle(scan, kind, start + at, &is_present))
            return LEDGER_UNREADABLE;
        enum ledger_status status = is_present ? visit(context, &record) : LEDGER_OK;
        if (status)
            return status;
        at += ledger_round_up(block.record_bytes + record.tail_bytes);
    }
    return LEDGER_OK;
}

enum ledger_status ledger_scan_list_blocks(struct ledger_scan *scan) {
    struct {
        uint32_t version, pid;
        uint64_t size_bytes;
    } fields;
    if (!read_bytes(scan, offsetof(struct ledger_header, version), &fields, sizeof fields))
        return LEDGER_UNREADABLE;
    scan->version = fields.version;
    uint64_t size_bytes = fields.size_bytes;
    if (size_bytes == 0 || size_bytes > LEDGER_MAX_BYTES || size_bytes % LEDGER_BLOCK_BYTES)
        return LEDGER_DAMAGED;
    for (size_t i = scan->kinds.count + 1; i < size_bytes / LEDGER_BLOCK_BYTES; i++) {
        struct ledger_block block;
        if (!read_bytes(scan, i * LEDGER_BLOCK_BYTES, &block, sizeof block))
            return LEDGER_UNREADABLE;
        // From version 2 on, a kind that is not known is a later release's, and nobody scans it.
        if (block.kind == 0 ||
            (scan->version == 1 && (block.kind > LEDGER_SAMPLES || block.record_bytes)))
            return LEDGER_DAMAGED;
        uint16_t *kind = ARRAY_EXTEND(scan->kinds, 1);
        if (!kind)
            return LEDGER_NO_MEMORY;
        *kind = block.kind;
    }
    return LEDGER_OK;
}

enum ledger_status ledger_scan(struct ledger_scan *scan, enum ledger_kind kind,
                               record_visitor *visit, void *context) {
    if (!scan->copies && !(scan->copies = malloc(sizeof *scan->copies)))
        return LEDGER_NO_MEMORY;
    enum ledger_status status = ledger_scan_list_blocks(scan);
    for (size_t i = 0; status == LEDGER_OK && i < scan->kinds.count; i++)
        if (scan->kinds.items[i] == kind &&
            (kind != LEDGER_SITES || ledger_wants_site(scan->source, ledger_scan_block_ref(i))))
            status = scan_block(scan, (i + 1) * LEDGER_BLOCK_BYTES, kind, visit, context);
    return status;
}

size_t ledger_scan_bytes(const struct ledger_scan *scan, enum ledger_kind kind) {
    size_t bytes = 0;
    ARRAY_EACH (block_kind, scan->kinds)
        bytes += *block_kind == kind ? LEDGER_BLOCK_BYTES : 0;
    return bytes;
}

void ledger_scan_end(struct ledger_scan *scan) {
    free(scan->kinds.items);
    free(scan->copies);
}
