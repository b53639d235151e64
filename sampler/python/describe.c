// Nothing is cached by a code object's address: programs create and free code, and the next object
// gets the same address, as do its name and its table of lines. The cache goes by their contents.
#include "sampler/python/describe.h"

#include "cpython/line_table.h"
#include "cpython/text.h"
#include "dump/base/golden_ratio.h"
#include "sampler/ledger/frames.h"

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

// For memory that has been probed.
static inline uintptr_t word_at(uintptr_t base, size_t offset) {
    uintptr_t word;
    memcpy(&word, (const void *)(base + offset), sizeof word);
    return word;
}

// The type is known by its name, since its address in the library's symbol table is not the one in
// use when the program has a copy relocation for it. On true, all that we read of it is readable.
static bool is_code(const struct python_layout *layout, const struct probed_pages *known,
                    uintptr_t object) {
    static uintptr_t code_type; // any thread may set it, and all set it alike
    if (!probed_is_readable(known, object, layout->code.line_table + WORD))
        return false;
    uintptr_t type = word_at(object, layout->object_header_bytes - WORD);
    if (type && type == SHARED(code_type))
        return true;
    uintptr_t name = probed_word(known, type, layout->object_header_bytes + WORD);
    if (!name || !probed_is_readable(known, name, sizeof "code") ||
        memcmp((const void *)name, "code", sizeof "code") != 0)
        return false;
    SHARE(code_type, type);
    return true;
}

static inline struct string read_string(const struct python_layout *layout,
                                        const struct probed_pages *known, uintptr_t object) {
    if (!probed_is_readable(known, object, layout->ascii_text))
        return (struct string){0};
    struct python_text text =
        python_text_of(layout, (uint32_t)word_at(object, python_text_flags_offset(layout)));
    size_t count = word_at(object, layout->object_header_bytes);
    count = count < LEDGER_TEXT_MAX ? count : LEDGER_TEXT_MAX;
    uintptr_t characters =
        text.is_apart ? probed_word(known, object, text.offset) : object + text.offset;
    if (!text.width || !probed_is_readable(known, characters, count * text.width))
        return (struct string){0};
    return (struct string){(const void *)characters, count, text.width, text.is_ascii};
}

static size_t to_utf8(struct string string, char text[LEDGER_TEXT_MAX]) {
    return python_text_to_utf8(string.characters, string.count, string.width, text,
                               LEDGER_TEXT_MAX);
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

// Python keeps it in a bytes object, which has its length, its hash and then its bytes.
static inline struct string read_line_table(const struct python_layout *layout,
                                            const struct probed_pages *known, uintptr_t code) {
    uintptr_t table = word_at(code, layout->code.line_table);
    uintptr_t bytes = table + layout->object_header_bytes + 2 * WORD;
    size_t size = probed_word(known, table, layout->object_header_bytes);
    bool is_sound = size <= LARGEST_LINE_TABLE && probed_is_readable(known, bytes, size);
    return (struct string){(const void *)bytes, is_sound ? size : 0, .width = 1};
}

// Folding the two halves of a product lets every bit of both words reach every bit of the result.
static inline uint64_t mix(uint64_t first, uint64_t second) {
    __uint128_t product = (__uint128_t)(first ^ GOLDEN_MULTIPLIER) * (second ^ 0xbf58476d1ce4e5b9);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

// The last step goes over some bytes again, so that none past the end is read. 0 stands for a
// string that could not be read.
static inline uint64_t digest_of(struct string string) {
    uintptr_t start = (uintptr_t)string.characters;
    size_t size = string.count * string.width;
    uint64_t digest = size + ((uint64_t)string.width << 32), last = 0;
    if (!start)
        return 0;
    for (size_t at = 0; at + 2 * WORD < size; at += 2 * WORD)
        digest = mix(word_at(start, at), word_at(start, at + WORD) + digest);
    if (size >= WORD)
        return mix(word_at(start, size > 2 * WORD ? size - 2 * WORD : 0),
                   word_at(start, size - WORD) + mix(digest, size));
    for (size_t at = 0; at < size; at++)
        last = last << 8 | ((const uint8_t *)start)[at];
    return mix(last, digest);
}

// Of all that decides its frames' numbers. 0 if the code is not the program's, or cannot be read.
static uint64_t digest_of_code(const struct python_layout *layout, const struct probed_pages *known,
                               uintptr_t code, struct python_memo *memo) {
    if (!is_code(layout, known, code))
        return 0;
    uintptr_t name = word_at(code, layout->code.name), file = word_at(code, layout->code.file);
    // The interpreter's own stubs, such as the one under __init__, give their name as their file.
    if (name == file)
        return 0;
    if (file != memo->file)
        memo->file_digest = digest_of(read_string(layout, known, memo->file = file));
    uint64_t name_digest = digest_of(read_string(layout, known, name));
    uint64_t lines_digest = digest_of(read_line_table(layout, known, code)) +
                            (uint32_t)word_at(code, layout->code.first_line);
    return name_digest && memo->file_digest ? mix(mix(name_digest, memo->file_digest), lines_digest)
                                            : 0;
}

__attribute__((noinline)) static uint32_t intern_frame(const struct python_layout *layout,
                                                       const struct probed_pages *known,
                                                       uintptr_t code, size_t instruction) {
    struct string table = read_line_table(layout, known, code);
    int32_t offset = layout->minor_version == 10
                         ? python_line_offset_3_10(table.characters, table.count, instruction)
                         : python_line_offset(table.characters, table.count, instruction);
    uint32_t first_line = (uint32_t)word_at(code, layout->code.first_line);
    ledger_ref function =
        intern_function(read_string(layout, known, word_at(code, layout->code.name)),
                        read_string(layout, known, word_at(code, layout->code.file)), first_line);
    return frames_intern_line(function, first_line + offset);
}

// Each entry has a frame's number, under the upper bits of its digest. Any thread may overwrite any
// entry. A frame that is not there passes for one that is once in 2^40 look-ups.
enum { CACHED_FRAMES = 8192, NUMBER_BITS = 24 };
static uint64_t cached_frames[CACHED_FRAMES];

uint32_t python_describe(const struct python_layout *layout, const struct probed_pages *known,
                         uintptr_t frame, struct python_memo *memo, bool *is_full) {
    uintptr_t code = probed_word(known, frame, layout->frame.code) & ~(uintptr_t)POINTER_TAG_BITS;
    if (code != memo->code)
        memo->code_digest = digest_of_code(layout, known, memo->code = code, memo);
    if (!memo->code_digest)
        return 0;
    size_t instruction = find_instruction(layout, known, frame, code);
    uint64_t digest = mix(memo->code_digest, instruction);
    uint64_t *entry = &cached_frames[digest % CACHED_FRAMES], cached = SHARED(*entry);
    if (cached && cached >> NUMBER_BITS == digest >> NUMBER_BITS)
        return cached % (1U << NUMBER_BITS);
    uint32_t number = intern_frame(layout, known, code, instruction);
    if (number && !(number >> NUMBER_BITS))
        SHARE(*entry, digest >> NUMBER_BITS << NUMBER_BITS | number);
    *is_full |= !number;
    return number;
}
