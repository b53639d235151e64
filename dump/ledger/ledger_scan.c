// A record that can change is copied three times, and the middle copy is good if the guard words
// of the other two agree. One copy would not do: nothing orders the reads within it.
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

static const struct record_shape {
    size_t size;        // 0 if it varies
    size_t born_offset; // of the word that is 0 in an unused record, if is_reused
    bool is_reused;
    enum verdict (*judge)(const void *before, const void *after); // NULL if it never changes
} SHAPES[LEDGER_SAMPLES + 1] = {
    [LEDGER_FRAMES] = {.size = sizeof(struct ledger_frame)},
    [LEDGER_SITES] = {.size = sizeof(struct ledger_site), .judge = judge_site},
    [LEDGER_LABELLED_SITES] = {sizeof(struct ledger_labelled_site),
                               offsetof(struct ledger_labelled_site, born), true,
                               judge_labelled_site},
    [LEDGER_SAMPLES] = {sizeof(struct ledger_sample), offsetof(struct ledger_sample, born), true,
                        judge_sample},
};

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
static bool settle(struct ledger_scan *scan, const struct record_shape *shape, uint64_t offset,
                   bool *is_present) {
    size_t word = offset % LEDGER_BLOCK_BYTES / 8;
    const uint64_t *before = scan->copies->before + word, *after = scan->copies->after + word;
    for (int tries = 1;; tries++) {
        enum verdict verdict = shape->judge(before, after);
        *is_present = verdict != CHANGED;
        bool was_unused = shape->is_reused && before[shape->born_offset / 8] == 0;
        if (verdict == STEADY || was_unused || tries == MOST_TRIES)
            return true;
        if (!copy(scan, offset, shape->size, true))
            return false;
    }
}

static enum ledger_status scan_block(struct ledger_scan *scan, uint64_t start,
                                     const struct record_shape *shape, record_visitor *visit,
                                     void *context) {
    struct ledger_block block;
    if (!read_bytes(scan, start, &block, sizeof block))
        return LEDGER_UNREADABLE;
    if (block.used_bytes < sizeof block || block.used_bytes > LEDGER_BLOCK_BYTES ||
        block.used_bytes % (sizeof(uint64_t)) ||
        (shape->size && (block.used_bytes - sizeof block) % shape->size))
        return LEDGER_DAMAGED;
    bool may_change = shape->judge && scan->source->is_running;
    if (!copy(scan, start + sizeof block, block.used_bytes - sizeof block, may_change))
        return LEDGER_UNREADABLE;
    for (size_t at = sizeof block, size; at < block.used_bytes; at += ledger_round_up(size)) {
        size = shape->size ? shape->size : block.used_bytes - at;
        bool is_present = true;
        if (may_change && !settle(scan, shape, start + at, &is_present))
            return LEDGER_UNREADABLE;
        enum ledger_status status = is_present ? visit(context, (ledger_ref)((start + at) / 8),
                                                       scan->copies->middle + at / 8, &size)
                                               : LEDGER_OK;
        if (status)
            return status;
    }
    return LEDGER_OK;
}

// Learns the kinds of the blocks that have been added since the last time.
static enum ledger_status list_blocks(struct ledger_scan *scan) {
    uint64_t size_bytes;
    if (!read_bytes(scan, offsetof(struct ledger_header, size_bytes), &size_bytes,
                    sizeof size_bytes))
        return LEDGER_UNREADABLE;
    if (size_bytes == 0 || size_bytes > LEDGER_MAX_BYTES || size_bytes % LEDGER_BLOCK_BYTES)
        return LEDGER_DAMAGED;
    for (size_t i = scan->kinds.count + 1; i < size_bytes / LEDGER_BLOCK_BYTES; i++) {
        struct ledger_block block;
        if (!read_bytes(scan, i * LEDGER_BLOCK_BYTES, &block, sizeof block))
            return LEDGER_UNREADABLE;
        if (block.kind == 0 || block.kind >= COUNT_OF(SHAPES))
            return LEDGER_DAMAGED;
        uint8_t *kind = ARRAY_EXTEND(scan->kinds, 1);
        if (!kind)
            return LEDGER_NO_MEMORY;
        *kind = (uint8_t)block.kind;
    }
    return LEDGER_OK;
}

enum ledger_status ledger_scan(struct ledger_scan *scan, enum ledger_kind kind,
                               record_visitor *visit, void *context) {
    if (!scan->copies && !(scan->copies = malloc(sizeof *scan->copies)))
        return LEDGER_NO_MEMORY;
    enum ledger_status status = list_blocks(scan);
    for (size_t i = 0; status == LEDGER_OK && i < scan->kinds.count; i++)
        if (scan->kinds.items[i] == kind)
            status = scan_block(scan, (i + 1) * LEDGER_BLOCK_BYTES, &SHAPES[kind], visit, context);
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
