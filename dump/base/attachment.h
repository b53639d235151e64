// What `heaptally attach` and the library that it loads know of each other.
// docs/internals/attach.md has the method. It is no stored format, so the two must have the same
// ATTACHMENT_VERSION.
#pragma once

#define MOST_SLOTS 160
#define SLOT_THUNK_BYTES 16

#ifndef __ASSEMBLER__

#include <stdint.h>

#define ATTACHMENT_MAGIC "heaptally attach" // 16 bytes, with no NUL
#define ATTACHMENT_VERSION 1
#define ATTACH_FUNCTION "heaptally_attach"

enum {
    JUMP_BYTES = 5,        // of the instruction that replaces the start of a function
    SLOT_CODE_BYTES = 128, // in a code area, for each slot
    MOST_CODE_AREAS = 16,
    MOST_ATTACH_FILES = 8,
    ATTACH_PATH_BYTES = 40,
};

// A code area lies this near to the functions that jump to it. A jump reaches twice as far, which
// leaves room for the data that their moved instructions refer to.
#define CODE_AREA_REACH (UINT64_C(1) << 30)

// One function of an allocator. A slot is never changed once it is in use: a thread may be running
// its code at any time, even long after a detach.
struct entry_slot {
    uint64_t function; // does what the function did before we stood in front of it
    uint64_t entry;    // the function's own address
    uint8_t shape;     // enum entry_shape
    uint8_t original[JUMP_BYTES], jump[JUMP_BYTES];
};

// Machine code that can run anywhere, and needs only rax and r11.
struct code_piece {
    uint8_t size, bytes[47];
};

// The first piece ends with a short branch that lacks its distance, and is taken if the call must
// go to the library. The second must run before that.
struct fast_test {
    struct code_piece test, undo;
};

// It starts a page of the library's writable data.
struct attachment {
    char magic[16];
    uint64_t own_address;
    uint64_t version;
    uint64_t attach_function; // 0 until the library has first been attached
    uint64_t first_thunk;     // slot N's calls go to this address plus N * SLOT_THUNK_BYTES
    int64_t countdown_offset; // from a thread's pointer
    struct fast_test malloc_test, free_test;
    // The ledger is hidden while frees may go unseen. The command shows it, by writing the second
    // of these at the first.
    uint64_t ledger_pointer_address, ledger_address;
    uint64_t code_areas[MOST_CODE_AREAS];
    uint64_t slot_count;
    struct entry_slot slots[MOST_SLOTS];
};

struct attach_request {
    uint64_t version;
    uint64_t rate;
    uint64_t anonymous_bytes;       // the process's, resident or swapped out
    uint64_t near[MOST_CODE_AREAS]; // a code area is wanted near each of these that is not 0
    // The library's own, then libunwind's, each after those that it needs. The rest are empty.
    char paths[MOST_ATTACH_FILES][ATTACH_PATH_BYTES];
};

// The attach function takes a request, and returns NULL or the reason why it failed. After this
// one, another try may succeed.
#define ATTACH_IS_BUSY "a thread is still inside the profiler"

static inline int is_within_reach(uint64_t area, uint64_t address) {
    return area && area - address + CODE_AREA_REACH < 2 * CODE_AREA_REACH;
}

#endif
