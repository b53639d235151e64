// Nothing is cached by a code object's address: programs create and free code, and the next object
// gets the same address, as do its name and its table of lines.
#include "sampler/python/describe.h"

#include "sampler/ledger/frames.h"
#include "sampler/python/line_table.h"

enum {
    WORD = sizeof(uintptr_t),
    POINTER_TAG_BITS = 3, // from 3.14, a frame's pointer to its code has flags in these bits
    LARGEST_LINE_TABLE = 16 << 20,
};

struct string {
    const void *characters; // NULL if the object cannot be read
    size_t count;
    unsigned width; // in bytes
    bool is_ascii;
};

// The type is known by its name, since its address in the library's symbol table is not the one in
// use when the program has a copy relocation for it.
static bool is_code(const struct python_layout *layout, const struct probed_pages *known,
                    uintptr_t object) {
    static uintptr_t code_type; // any thread may set it, and all set it alike
    uintptr_t type = probed_word(known, object, layout->object_header_bytes - WORD);
    if (type && type == SHARED(code_type))
        return true;
    uintptr_t name = probed_word(known, type, layout->object_header_bytes + WORD);
    if (!name || !probed_is_readable(known, name, sizeof "code") ||
        memcmp((const void *)name, "code", sizeof "code") != 0)
        return false;
    SHARE(code_type, type);
    return true;
}

static struct string read_string(const struct python_layout *layout,
                                 const struct probed_pages *known, uintptr_t object) {
    enum { WIDTH_BITS = 7, IS_COMPACT = 8, IS_ASCII = 16 };
    uintptr_t flags = probed_field(known, object, layout->object_header_bytes + 2 * WORD, 4) >>
                      layout->string_flags_shift;
    struct string string = {.count = probed_word(known, object, layout->object_header_bytes),
                            .width = flags & WIDTH_BITS,
                            .is_ascii = flags & IS_ASCII};
    string.count = string.count < LEDGER_TEXT_MAX ? string.count : LEDGER_TEXT_MAX;
    // An instance of a subclass of str is not compact: its text lies apart, behind a pointer.
    uintptr_t characters = !(flags & IS_COMPACT) ? probed_word(known, object, layout->wide_text)
                           : string.is_ascii     ? object + layout->ascii_text
                                                 : object + layout->wide_text;
    if ((string.width == 1 || string.width == 2 || string.width == 4) &&
        probed_is_readable(known, characters, string.count * string.width))
        string.characters = (const void *)characters;
    return string;
}

// Returns the length. Python keeps a file name's undecodable bytes as U+DC80 to U+DCFF.
static size_t to_utf8(struct string string, char text[LEDGER_TEXT_MAX]) {
    size_t size = 0;
    for (size_t i = 0; i < string.count && size + 4 <= LEDGER_TEXT_MAX; i++) {
        uint32_t code = 0;
        memcpy(&code, (const char *)string.characters + i * string.width, string.width);
        if (code < 0x80 || (code >= 0xdc80 && code <= 0xdcff)) {
            text[size++] = (char)code;
            continue;
        }
        int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
        text[size++] = (char)(0xff80 >> following | code >> 6 * following);
        while (following--)
            text[size++] = (char)(0x80 | (code >> 6 * following & 0x3f));
    }
    return size;
}

// Apart, so that its buffers take no stack in the usual case.
__attribute__((noinline)) static ledger_ref intern_converted(struct string name, struct string file,
                                                             uint32_t first_line) {
    char name_text[LEDGER_TEXT_MAX], file_text[LEDGER_TEXT_MAX];
    return frames_intern_function(&(struct function_text){
        name_text, file_text, to_utf8(name, name_text), to_utf8(file, file_text), first_line});
}

static ledger_ref intern_function(struct string name, struct string file, uint32_t first_line) {
    if (!name.is_ascii || !file.is_ascii)
        return intern_converted(name, file, first_line);
    return frames_intern_function(&(struct function_text){name.characters, file.characters,
                                                          name.count, file.count, first_line});
}

// In code units. A frame that has not started gives a number past the end of any code.
static size_t find_instruction(const struct python_layout *layout, const struct probed_pages *known,
                               uintptr_t frame, uintptr_t code) {
    if (!layout->code.bytecode)
        return probed_field(known, frame, layout->frame.instruction, sizeof(int));
    uintptr_t start = code + layout->code.bytecode;
    if (layout->code.copies) { // an array of pointers, after its length
        size_t index = probed_field(known, frame, layout->frame.copy_index, sizeof(int32_t));
        start =
            probed_word(known, probed_word(known, code, layout->code.copies), (1 + index) * WORD);
    }
    return (probed_word(known, frame, layout->frame.instruction) - start) / 2;
}

static int32_t find_line_offset(const struct python_layout *layout,
                                const struct probed_pages *known, uintptr_t frame, uintptr_t code) {
    // A bytes object has its length, its hash and then its bytes.
    uintptr_t table = probed_word(known, code, layout->code.line_table);
    size_t size = probed_word(known, table, layout->object_header_bytes);
    const uint8_t *bytes = (const uint8_t *)(table + layout->object_header_bytes + 2 * WORD);
    if (size > LARGEST_LINE_TABLE || !probed_is_readable(known, (uintptr_t)bytes, size))
        return 0;
    size_t instruction = find_instruction(layout, known, frame, code);
    return layout->minor_version == 10 ? python_line_offset_3_10(bytes, size, instruction)
                                       : python_line_offset(bytes, size, instruction);
}

uint32_t python_describe(const struct python_layout *layout, const struct probed_pages *known,
                         uintptr_t frame, bool *is_full) {
    uintptr_t code = probed_word(known, frame, layout->frame.code) & ~(uintptr_t)POINTER_TAG_BITS;
    if (!is_code(layout, known, code))
        return 0;
    uintptr_t name_object = probed_word(known, code, layout->code.name);
    uintptr_t file_object = probed_word(known, code, layout->code.file);
    // The interpreter's own stubs, such as the one under __init__, give their name as their file.
    if (name_object == file_object)
        return 0;
    struct string name = read_string(layout, known, name_object);
    struct string file = read_string(layout, known, file_object);
    if (!name.characters || !file.characters)
        return 0;
    uint32_t first_line = probed_field(known, code, layout->code.first_line, sizeof(int));
    uint32_t number = frames_intern_line(intern_function(name, file, first_line),
                                         first_line + find_line_offset(layout, known, frame, code));
    *is_full |= !number;
    return number;
}
