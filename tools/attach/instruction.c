#include "tools/attach/instruction.h"

#include <string.h>

enum { LONGEST_INSTRUCTION = 15 };

// What follows each opcode:
//   .  nothing      m  a ModRM operand     x  it is not known
//   b  1 byte       B  ModRM and 1 byte    j  a distance of 1 byte
//   z  2 or 4       Z  ModRM and 2 or 4    J  a distance of 4
//   w  2            e  3                   v  2, 4 or 8         o  an address
//   g, G  as B and Z for the instruction `test`, and otherwise as m
// clang-format off
static const char ONE_BYTE[] =
    "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx"
    "xxxxxxxxxxxxxxxx" "................" "xxxmxxxxzZbB...." "jjjjjjjjjjjjjjjj"
    "BZxBmmmmmmmmmmmm" "..........x....." "oooo....bz......" "bbbbbbbbvvvvvvvv"
    "BBw.xxBZe.w..bx." "mmmmxxx.mmmmmmmm" "jjjjbbbbJJxj...." "x.xx..gG......mm";
static const char AFTER_0F[] =
    "mmmmx.....x.xmxx" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.xxxxxxxx"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmmmmmmm"
    "JJJJJJJJJJJJJJJJ" "mmmmmmmmmmmmmmmm" "...mBmxx...mBmmm" "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
// clang-format on

enum opcode_map { MAP_ONE_BYTE, MAP_0F, MAP_0F38, MAP_0F3A };

struct opcode {
    unsigned map, number;
    bool has_short_operand, has_wide_operand, has_short_address, has_other_prefix;
};

// Returns the offset of what follows the opcode.
static size_t read_opcode(const uint8_t *code, struct opcode *opcode) {
    static const char PREFIXES[] = "\x66\x67\xf0\xf2\xf3\x26\x2e\x36\x3e\x64\x65";
    size_t at = 0;
    for (; at < LONGEST_INSTRUCTION && memchr(PREFIXES, code[at], sizeof PREFIXES - 1); at++) {
        opcode->has_short_operand |= code[at] == 0x66;
        opcode->has_short_address |= code[at] == 0x67;
    }
    if ((code[at] & 0xf0) == 0x40) { // REX
        opcode->has_wide_operand = code[at] & 8;
        opcode->has_other_prefix = true;
        at++;
    }
    if (code[at] == 0xc5 || code[at] == 0xc4 || code[at] == 0x62) { // VEX and EVEX
        opcode->map = code[at] == 0xc5 ? MAP_0F : code[at + 1] & (code[at] == 0xc4 ? 31 : 7);
        at += code[at] == 0xc5 ? 2 : code[at] == 0xc4 ? 3 : 4;
    } else if (code[at] == 0x0f) {
        opcode->map = code[at + 1] == 0x38 ? MAP_0F38 : code[at + 1] == 0x3a ? MAP_0F3A : MAP_0F;
        at += opcode->map == MAP_0F ? 1 : 2;
    }
    opcode->number = code[at];
    return at + 1;
}

static int form_of(const struct opcode *opcode) {
    switch (opcode->map) {
    case MAP_ONE_BYTE:
        return ONE_BYTE[opcode->number];
    case MAP_0F:
        return AFTER_0F[opcode->number];
    case MAP_0F38:
        return 'm';
    default:
        return opcode->map == MAP_0F3A ? 'B' : 'x';
    }
}

static size_t modrm_bytes(const uint8_t *modrm) {
    unsigned mode = modrm[0] >> 6, base = modrm[0] & 7;
    bool has_index = mode != 3 && base == 4;
    base = has_index ? modrm[1] & 7 : base;
    return 1 + has_index + (mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

// `extension` is the middle field of the ModRM byte, if there is one.
static size_t immediate_bytes(int form, const struct opcode *opcode, unsigned extension) {
    size_t usual = opcode->has_short_operand && !opcode->has_wide_operand ? 2 : 4;
    // clang-format off
    switch (form) {
    case 'b': case 'B': case 'j': return 1;
    case 'w': return 2;
    case 'e': return 3;
    case 'J': return 4;
    case 'z': case 'Z': return usual;
    case 'v': return opcode->has_wide_operand ? 8 : usual;
    case 'o': return opcode->has_short_address ? 4 : 8;
    case 'g': return extension < 2;
    case 'G': return extension < 2 ? usual : 0;
    default: return 0;
    }
    // clang-format on
}

static enum instruction_kind kind_of(int form, const struct opcode *opcode, unsigned extension) {
    unsigned code = opcode->map << 8 | opcode->number;
    if (form == 'j' || form == 'J')
        return code == 0xe8                   ? INSTRUCTION_CALL
               : code == 0xe9 || code == 0xeb ? INSTRUCTION_JUMP
               : code >= 0xe0 && code <= 0xe3 ? INSTRUCTION_LOOP
                                              : INSTRUCTION_BRANCH;
    if ((code == 0xff && (extension == 2 || extension == 3)) || code == 0x105 || code == 0xcd)
        return INSTRUCTION_COMES_BACK;
    bool is_padding = (code == 0x90 && !opcode->has_other_prefix) || code == 0x11f || code == 0xcc;
    return is_padding ? INSTRUCTION_PADDING : INSTRUCTION_PLAIN;
}

bool instruction_decode(const uint8_t *bytes, size_t size, struct instruction *instruction) {
    uint8_t code[3 * LONGEST_INSTRUCTION] = {0}; // so that nothing is read past the end
    memcpy(code, bytes, size < LONGEST_INSTRUCTION ? size : LONGEST_INSTRUCTION);
    struct opcode opcode = {0};
    size_t at = read_opcode(code, &opcode);
    int form = form_of(&opcode);
    unsigned extension = code[at] >> 3 & 7;
    *instruction =
        (struct instruction){kind_of(form, &opcode, extension), .condition = opcode.number & 15};
    if (strchr("mBZgG", form)) {
        if ((code[at] & 0xc7) == 5) {
            instruction->distance_at = (uint8_t)(at + 1);
            if (instruction->kind != INSTRUCTION_COMES_BACK)
                instruction->kind = INSTRUCTION_USES_DATA;
        }
        at += modrm_bytes(&code[at]);
    } else if (form == 'j' || form == 'J') {
        instruction->distance_at = (uint8_t)at;
    }
    if (form == 'j')
        instruction->distance = code[at] < 128 ? code[at] : code[at] - 256;
    else if (instruction->distance_at)
        memcpy(&instruction->distance, &code[instruction->distance_at], sizeof(int32_t));
    at += immediate_bytes(form, &opcode, extension);
    instruction->length = (uint8_t)at;
    return form != 'x' && at <= size && at <= LONGEST_INSTRUCTION;
}
