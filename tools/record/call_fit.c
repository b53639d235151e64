#include "tools/record/call_fit.h"

#if defined(__x86_64__)

enum {
    CALL_DIRECT = 0xe8,
    JUMP_DIRECT = 0xe9,
    THROUGH_POINTER = 0xff, // the next byte says whether it is a call or a jump
    DISTANCE_BYTES = 4,
    // A stub of the PLT jumps through a pointer, after at most an endbr64 and a prefix.
    STUB_BYTES = 7,
    // For code with no unwind tables: a call that lands further before it is another function's.
    LONGEST_FUNCTION = 16 << 10,
};

static uint64_t destination(const uint8_t *distance, uint64_t next_address) {
    int32_t bytes;
    memcpy(&bytes, distance, sizeof bytes);
    return next_address + bytes;
}

static bool is_jump_through_pointer(const uint8_t *code) {
    return code[0] == THROUGH_POINTER && (code[1] == 0x25 || (code[1] & 0xf8) == 0xe0);
}

static bool is_stub(const struct code_file *file, uint64_t address) {
    const uint8_t *code = code_file_bytes(file, address, STUB_BYTES);
    for (int at = 0; code && at + 1 < STUB_BYTES; at++)
        if (code[at] == THROUGH_POINTER && code[at + 1] == 0x25)
            return true;
    return false;
}

// A function that ends by jumping to another (a tail call) leaves no frame. `goal` is NULL if it is
// in another file, which a jump reaches only through the PLT.
static bool may_jump_to(struct code_file *file, uint64_t start, const struct address_range *goal) {
    struct address_range function;
    if (!code_file_function(file, start, &function) || function.start != start)
        return false;
    uint64_t size = function.limit - start;
    const uint8_t *code = code_file_bytes(file, start, size + DISTANCE_BYTES);
    for (uint64_t at = 0; code && at < size; at++) {
        if (is_jump_through_pointer(code + at))
            return true;
        bool is_conditional = at && code[at - 1] == 0x0f && (code[at] & 0xf0) == 0x80;
        uint64_t target;
        if (code[at] == JUMP_DIRECT || is_conditional)
            target = destination(code + at + 1, start + at + 1 + DISTANCE_BYTES);
        else if (code[at] == 0xeb) // a short jump
            target = start + at + 2 + (int8_t)code[at + 1];
        else
            continue;
        if (goal ? target >= goal->start && target < goal->limit : is_stub(file, target))
            return true;
    }
    return false;
}

static bool direct_call_fits(struct code_file *file, uint64_t target,
                             const struct stack_frame *callee) {
    if (is_stub(file, target))
        return true;
    if (code_mapping_file(callee->mapping) != file)
        return may_jump_to(file, target, NULL);
    uint64_t address = callee->address - callee->mapping->load_bias;
    struct address_range function;
    if (!code_file_function(file, address, &function))
        return address - target < LONGEST_FUNCTION;
    return target == function.start || may_jump_to(file, target, &function);
}

bool call_fits(const struct stack_frame *caller, const struct stack_frame *callee) {
    if (caller->mapping && !caller->mapping->file)
        return true; // generated code, whose bytes are not at hand
    struct code_file *file = code_mapping_file(caller->mapping);
    if (!file)
        return false;
    uint64_t last = caller->address - caller->mapping->load_bias;
    const uint8_t *code = code_file_bytes(file, last - DISTANCE_BYTES, 1 + DISTANCE_BYTES);
    if (code && code[0] == CALL_DIRECT) {
        uint64_t target = destination(code + 1, last + 1);
        if (code_file_bytes(file, target, 1))
            return direct_call_fits(file, target, callee);
    }
    return object_file_call_ends_at(&file->object, last); // through a pointer, so to anywhere
}

#else

bool call_fits(const struct stack_frame *caller, const struct stack_frame *callee) {
    (void)caller, (void)callee;
    return false;
}

#endif
