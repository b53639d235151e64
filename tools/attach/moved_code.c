#include "tools/attach/moved_code.h"

#include "tools/attach/instruction.h"

#include <string.h>

enum { PAGE_BYTES = 4096, OPCODE_JUMP = 0xe9 };

static bool goes_somewhere(const struct instruction *instruction) {
    return instruction->kind >= INSTRUCTION_JUMP && instruction->kind <= INSTRUCTION_LOOP;
}

const char *why_immovable(const struct function_code *function) {
    // The kernel writes a page at a time, and this command could be killed in between.
    if (function->address % PAGE_BYTES > PAGE_BYTES - JUMP_BYTES)
        return "starts at the very end of a page";
    size_t size = function->size < LONGEST_MOVED ? LONGEST_MOVED : function->size;
    struct instruction instruction;
    for (size_t at = 0; at < function->size || at < JUMP_BYTES; at += instruction.length) {
        if (!instruction_decode(function->bytes + at, size - at, &instruction))
            return "has an instruction that is not known";
        if (at >= function->size && instruction.kind != INSTRUCTION_PADDING)
            return "is too short";
        if (at < JUMP_BYTES && instruction.kind >= INSTRUCTION_LOOP)
            return "starts with an instruction that cannot be moved";
        int64_t target = (int64_t)(at + instruction.length) + instruction.distance;
        if (goes_somewhere(&instruction) && target > 0 && target < JUMP_BYTES)
            return "jumps back into its first instructions";
    }
    return NULL;
}

static uint64_t here(const struct slot_code *code) {
    return code->address + code->size;
}

// The longest test and the longest moved instructions fit SLOT_CODE_BYTES together.
static void put(struct slot_code *code, const void *bytes, size_t size) {
    memcpy(code->bytes + code->size, bytes, size);
    code->size += size;
}

static bool set_distance(uint8_t *field, uint64_t from, uint64_t to) {
    int32_t distance = (int32_t)(to - from);
    memcpy(field, &distance, sizeof distance);
    return from + distance == to;
}

static bool put_transfer(struct slot_code *code, const uint8_t *opcode, size_t size, uint64_t to) {
    put(code, opcode, size);
    code->size += sizeof(int32_t);
    return set_distance(code->bytes + code->size - sizeof(int32_t), here(code), to);
}

static bool put_jump(struct slot_code *code, uint64_t to) {
    return put_transfer(code, &(uint8_t){OPCODE_JUMP}, 1, to);
}

// The callee returns to the function itself, where an unwinder knows its way.
static bool put_call(struct slot_code *code, uint64_t to, uint64_t return_address) {
    put(code, "\x68", 1); // push $low
    put(code, &(uint32_t){(uint32_t)return_address}, sizeof(uint32_t));
    put(code, "\xc7\x44\x24\x04", 4); // movl $high, 4(%rsp)
    put(code, &(uint32_t){return_address >> 32}, sizeof(uint32_t));
    return put_jump(code, to);
}

// `end` is the address of the instruction's end, where it was.
static bool put_moved(struct slot_code *code, const struct instruction *instruction,
                      const uint8_t *bytes, uint64_t end) {
    uint64_t target = end + instruction->distance;
    if (instruction->kind == INSTRUCTION_JUMP)
        return put_jump(code, target);
    if (instruction->kind == INSTRUCTION_BRANCH)
        return put_transfer(code, (uint8_t[]){0x0f, 0x80 | instruction->condition}, 2, target);
    if (instruction->kind == INSTRUCTION_CALL)
        return put_call(code, target, end);
    uint8_t *start = code->bytes + code->size;
    put(code, bytes, instruction->length);
    return instruction->kind != INSTRUCTION_USES_DATA ||
           set_distance(start + instruction->distance_at, here(code), target);
}

bool slot_code_write(struct slot_code *code, const struct function_code *function,
                     const struct fast_test *test, uint64_t thunk) {
    enum { LONGEST_TEST = 48 };
    if (test && test->test.size + test->undo.size > LONGEST_TEST)
        return false;
    uint64_t start = code->address;
    if (test)
        put(code, test->undo.bytes, test->undo.size);
    put(code, "\xff\x25\0\0\0\0", 6); // jmp *0(%rip)
    put(code, &thunk, sizeof thunk);
    if (test) {
        start = here(code);
        put(code, test->test.bytes, test->test.size);
        put(code, &(int8_t){(int8_t) - (code->size + 1)}, 1);
    }
    bool fits = true;
    size_t at = 0;
    for (struct instruction instruction; at < JUMP_BYTES; at += instruction.length) {
        instruction_decode(function->bytes + at, LONGEST_MOVED - at, &instruction);
        code->moved[at] = here(code);
        fits &= put_moved(code, &instruction, function->bytes + at,
                          function->address + at + instruction.length);
    }
    code->jump[0] = OPCODE_JUMP;
    return fits && put_jump(code, function->address + at) &&
           set_distance(code->jump + 1, function->address + JUMP_BYTES, start);
}
