#include "sampler/ledger/frames.h"

#include "sampler/ledger/chains.h"

static struct lock lock; // guards all that follows
static uint32_t frame_count = LEDGER_FIRST_FRAME;
static struct ledger_appender frame_appender, function_appender, line_appender;
static struct chains functions, lines;

static uint32_t add_frame_locked(struct ledger_frame content) {
    struct ledger_frame *frame =
        ledger_reserve(&frame_appender, LEDGER_FRAMES, sizeof *frame, LEDGER_ORDINARY);
    if (!frame)
        return 0;
    *frame = content;
    ledger_publish(&frame_appender, sizeof *frame);
    return frame_count++;
}

uint32_t frames_add_native(uintptr_t address, uint32_t module) {
    lock_take(&lock);
    uint32_t number = add_frame_locked((struct ledger_frame){address, module});
    lock_release(&lock);
    return number;
}

// Returns the bytes that were written, the NUL included.
static size_t put_text(char *to, const char *text, size_t size) {
    size = size ? strnlen(text, size < LEDGER_TEXT_MAX ? size : LEDGER_TEXT_MAX) : 0;
    if (size)
        memcpy(to, text, size);
    to[size] = '\0';
    return size + 1;
}

static struct ledger_function *add_function_locked(const struct ledger_function *draft) {
    size_t size = sizeof *draft + draft->text_bytes;
    struct ledger_function *stored =
        ledger_reserve(&function_appender, LEDGER_FUNCTIONS, size, LEDGER_ORDINARY);
    if (!stored)
        return NULL;
    memcpy(stored, draft, size);
    chains_add(&functions, &stored->link);
    ledger_publish(&function_appender, size);
    return stored;
}

static bool functions_equal(const struct ledger_function *a, const struct ledger_function *b) {
    return a->first_line == b->first_line && a->text_bytes == b->text_bytes &&
           memcmp(a->text, b->text, a->text_bytes) == 0;
}

ledger_ref frames_intern_function(const struct function_text *function) {
    enum { MOST_TEXT_BYTES = 2 * (LEDGER_TEXT_MAX + 1) + sizeof(uint64_t) }; // with hash padding
    static _Alignas(8) char room[sizeof(struct ledger_function) + MOST_TEXT_BYTES];
    struct ledger_function *draft = (struct ledger_function *)room;
    lock_take(&lock);
    size_t size = put_text(draft->text, function->name, function->name_bytes);
    size += put_text(draft->text + size, function->file, function->file_bytes);
    memset(draft->text + size, 0, sizeof(uint64_t));
    draft->text_bytes = (uint32_t)size;
    draft->first_line = function->first_line;
    draft->link.hash = chains_hash(draft->text, size, function->first_line);

    struct ledger_function *stored = chains_first(&functions, draft->link.hash);
    while (stored && !functions_equal(stored, draft))
        stored = chains_next(&stored->link);
    if (!stored)
        stored = add_function_locked(draft);
    lock_release(&lock);
    return stored ? ledger_ref_of(stored) : 0;
}

// A blank native frame takes up the number, so that there is one numbering for both kinds.
static struct ledger_text_frame *add_line_locked(struct ledger_text_frame content) {
    struct ledger_text_frame *stored =
        ledger_reserve(&line_appender, LEDGER_TEXT_FRAMES, sizeof *stored, LEDGER_ORDINARY);
    if (!stored || !(content.frame = add_frame_locked((struct ledger_frame){0})))
        return NULL;
    *stored = content;
    chains_add(&lines, &stored->link);
    ledger_publish(&line_appender, sizeof *stored);
    return stored;
}

uint32_t frames_intern_line(ledger_ref function, uint32_t line) {
    if (!function)
        return 0;
    uint64_t key = (uint64_t)function << 32 | line;
    uint32_t hash = chains_hash(&key, sizeof key, 0);
    lock_take(&lock);
    struct ledger_text_frame *stored = chains_first(&lines, hash);
    while (stored && (stored->function != function || stored->line != line))
        stored = chains_next(&stored->link);
    if (!stored)
        stored = add_line_locked(
            (struct ledger_text_frame){.link.hash = hash, .function = function, .line = line});
    lock_release(&lock);
    return stored ? stored->frame : 0;
}

void frames_lock(void) {
    lock_take(&lock);
}

void frames_unlock(void) {
    lock_release(&lock);
}

bool frames_lock_is_stuck(void) {
    return lock_is_stuck(&lock);
}
