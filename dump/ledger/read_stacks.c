#include "dump/ledger/read_stacks.h"

#include "dump/base/build_id.h"

struct read_function {
    ledger_ref ref;
    uint32_t first_line;
    size_t name, file; // in the snapshot's text
};

struct reading {
    struct snapshot *snapshot;
    read_stack_list *stacks;
    const struct ref_set *wanted;
    ARRAY(struct ledger_text_frame) text_frames;
    ARRAY(struct read_function) functions;
};

static bool is_wanted(const struct ref_set *set, ledger_ref ref) {
    return !set || (ref < set->end && set->bits[ref / 64] >> ref % 64 & 1);
}

static enum ledger_status take_stack(void *context, const struct scanned_record *scanned) {
    struct reading *reading = context;
    if (!is_wanted(reading->wanted, scanned->ref))
        return LEDGER_OK;
    const struct ledger_stack *record = scanned->fields;
    const uint16_t *units = scanned->tail;
    size_t first = reading->snapshot->stack_frames.count, depth = 0;
    struct read_stack *stack = ARRAY_EXTEND(*reading->stacks, 1);
    uint32_t *frames = ARRAY_EXTEND(reading->snapshot->stack_frames, record->unit_count);
    if (!stack || !frames)
        return LEDGER_NO_MEMORY;
    for (size_t i = 0; i < record->unit_count; i++) {
        uint32_t frame = units[i];
        if (frame >= LEDGER_WIDE_FRAME) {
            if (++i == record->unit_count)
                return LEDGER_DAMAGED;
            frame = (frame - LEDGER_WIDE_FRAME) << 16 | units[i];
        }
        frames[depth++] = frame;
    }
    reading->snapshot->stack_frames.count = first + depth;
    *stack = (struct read_stack){scanned->ref, {(uint32_t)first, (uint32_t)depth}};
    return depth <= DEPTH_MAX + 1 && first + depth < UINT32_MAX ? LEDGER_OK : LEDGER_DAMAGED;
}

static enum ledger_status take_frame(void *context, const struct scanned_record *scanned) {
    struct ledger_frame *frame = ARRAY_EXTEND(((struct reading *)context)->snapshot->frames, 1);
    if (!frame)
        return LEDGER_NO_MEMORY;
    *frame = *(const struct ledger_frame *)scanned->fields;
    return LEDGER_OK;
}

static enum ledger_status take_text_frame(void *context, const struct scanned_record *scanned) {
    struct ledger_text_frame *frame = ARRAY_EXTEND(((struct reading *)context)->text_frames, 1);
    if (!frame)
        return LEDGER_NO_MEMORY;
    *frame = *(const struct ledger_text_frame *)scanned->fields;
    return LEDGER_OK;
}

static enum ledger_status take_function(void *context, const struct scanned_record *scanned) {
    struct reading *reading = context;
    const char *text = scanned->tail;
    size_t size = scanned->tail_bytes, name_size = strnlen(text, size) + 1;
    if (name_size >= size || text[size - 1])
        return LEDGER_DAMAGED;
    struct read_function *function = ARRAY_EXTEND(reading->functions, 1);
    if (!function || add_text(reading->snapshot, text, size, &function->name))
        return LEDGER_NO_MEMORY;
    function->ref = scanned->ref;
    function->first_line = ((const struct ledger_function *)scanned->fields)->first_line;
    function->file = function->name + name_size;
    return LEDGER_OK;
}

static enum ledger_status join_text_frames(struct reading *reading) {
    struct snapshot *snapshot = reading->snapshot;
    ARRAY_EACH (record, reading->text_frames) {
        const struct read_function *function = FIND_BY_REF(reading->functions, record->function);
        if (!function || record->frame < LEDGER_FIRST_FRAME ||
            record->frame >= snapshot->frames.count)
            return LEDGER_DAMAGED;
        struct snapshot_text_frame *frame = ARRAY_EXTEND(snapshot->text_frames, 1);
        if (!frame)
            return LEDGER_NO_MEMORY;
        *frame = (struct snapshot_text_frame){record->frame, record->line, function->first_line,
                                              function->name, function->file};
    }
    return LEDGER_OK;
}

static enum ledger_status take_module(void *context, const struct scanned_record *scanned) {
    struct snapshot *snapshot = ((struct reading *)context)->snapshot;
    const struct ledger_module *record = scanned->fields;
    const char *path = scanned->tail;
    size_t path_size = scanned->tail_bytes;
    if (path_size == 0 || path[path_size - 1] || record->build_id_bytes > sizeof record->build_id)
        return LEDGER_DAMAGED;
    struct snapshot_module *module = ARRAY_EXTEND(snapshot->modules, 1);
    if (!module)
        return LEDGER_NO_MEMORY;
    *module = (struct snapshot_module){
        .start = record->start,
        .limit = record->limit,
        .file_offset = record->file_offset,
        .load_bias = record->load_bias,
        .inode = record->inode,
        .modified_ns = record->modified_ns,
        .is_program = record->is_program,
    };
    build_id_text(record->build_id, record->build_id_bytes, module->build_id);
    return add_text(snapshot, path, path_size, &module->path);
}

static enum ledger_status check_frames(const struct snapshot *snapshot) {
    ARRAY_EACH (frame, snapshot->stack_frames)
        if (*frame >= snapshot->frames.count)
            return LEDGER_DAMAGED;
    ARRAY_EACH (frame, snapshot->frames)
        if (frame->module > snapshot->modules.count)
            return LEDGER_DAMAGED;
    return LEDGER_OK;
}

enum ledger_status read_stacks(struct ledger_scan *scan, const struct ref_set *wanted,
                               struct snapshot *snapshot, read_stack_list *stacks) {
    if (!ARRAY_EXTEND(snapshot->frames, LEDGER_FIRST_FRAME))
        return LEDGER_NO_MEMORY;
    ARRAY_RESERVE(*stacks, ledger_scan_bytes(scan, LEDGER_SITES) / sizeof(struct ledger_site));
    ARRAY_RESERVE(snapshot->stack_frames,
                  ledger_scan_bytes(scan, LEDGER_STACKS) / sizeof(uint16_t));
    struct reading reading = {.snapshot = snapshot, .stacks = stacks, .wanted = wanted};
    enum ledger_status status;
    if (!(status = ledger_scan(scan, LEDGER_STACKS, take_stack, &reading)) &&
        !(status = ledger_scan(scan, LEDGER_TEXT_FRAMES, take_text_frame, &reading)) &&
        !(status = ledger_scan(scan, LEDGER_FUNCTIONS, take_function, &reading)) &&
        !(status = ledger_scan(scan, LEDGER_FRAMES, take_frame, &reading)) &&
        !(status = ledger_scan(scan, LEDGER_MODULES, take_module, &reading)) &&
        !(status = check_frames(snapshot)))
        status = join_text_frames(&reading);
    free(reading.text_frames.items);
    free(reading.functions.items);
    return status;
}
