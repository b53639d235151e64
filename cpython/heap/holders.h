// Finds the variable that holds each object of a CPython heap. docs/internals/scan.md has the
// method.
//
// It reads a process that may be running, through a function, and trusts nothing that it reads.
// This folder is part of the command alone, whose allocator never fails.
#pragma once

#include "dump/base/ledger_format.h"
#include "dump/profile/string_table.h"

// Blocks of one size that lie side by side. No two runs share a page.
struct block_run {
    uint64_t start, block_bytes;
    uint32_t count;
    uint32_t first_bit; // in `used`
};

// Memory outside malloc's heap, in which the program can keep pointers.
struct outer_span {
    uint64_t start, limit;
    const uint64_t *words; // for registers, which have no address; else NULL
    bool is_stale; // as a stack is below its pointer: it holds nothing, but casts doubt on a loss
    bool is_anonymous;    // Python's pools are found in these
    bool is_interpreters; // its own variables
    bool is_foreign;      // the variables of another library, or of a program that embeds it
};

enum { PYTHON_PIECE_BYTES = 16384 };

struct python_process {
    struct ledger_python interpreter;
    const struct block_run *runs; // malloc's, by address
    size_t run_count;
    const uint64_t *used;           // a bit for each of their blocks
    const struct outer_span *spans; // the most trusted first
    size_t span_count;
    uint64_t allowed_bytes;

    // Reads the piece that starts at a multiple of its size, with zeros for what is not there.
    void (*read_piece)(void *context, uint64_t address, void *piece);
    // What a report calls a word of one of the spans. The text is freed.
    char *(*name_word)(void *context, size_t span, uint64_t address);
    void *context;
    // Whether a source file is the program's, and not a library's.
    bool (*is_own_file)(const char *path);
};

enum python_status {
    PYTHON_SEARCHED,
    PYTHON_UNKNOWN_LAYOUT,
    PYTHON_NO_MODULES, // it is starting or ending, or its objects are not as its version says
    PYTHON_DAMAGED,
    PYTHON_TOO_LARGE,
};

// From the best known to the least.
enum python_fate {
    PYTHON_HELD,
    PYTHON_FOREIGN,  // no object; C code holds it, and Python does not, or not alone
    PYTHON_SPARE,    // a freed object that Python keeps for reuse
    PYTHON_IMMORTAL, // nothing leads to it, and Python will never free it
    PYTHON_TEXT,     // a str whose text C code points to
    PYTHON_DOUBTFUL, // only a stale word leads to it, or one into it
    PYTHON_CYCLE,    // in a cycle that the collector has not freed, or hangs from one
    PYTHON_UNCLEAR,  // nothing leads to it, and nothing explains that: it is moving, or C lost it
    PYTHON_LOST,     // its reference count is more than the pointers to it, or it hangs from such
};

// The last four are numbers in the caller's table, and 0 where there is nothing to say.
struct python_finding {
    uint32_t fate;
    // No module or frame leads to it. In a running process, the way may have been changing.
    uint32_t is_last_resort;
    uint32_t is_direct; // of a loss
    uint32_t holder;    // "app.SESSIONS"
    uint32_t size;      // "dict of 1,500"; every holder has one
    uint32_t chain;     // "Session"
    uint32_t type;      // of the object, or of the one that owns the block
};

struct python_search {
    enum python_status status;
    uint64_t needed_bytes;
    uint64_t pooled_count; // of the blocks in use in pools
};

// Fills a finding for the block at each address, if the status is PYTHON_SEARCHED.
struct python_search python_find_holders(const struct python_process *process,
                                         const uint64_t *addresses, size_t count,
                                         struct python_finding *findings,
                                         struct string_table *texts);
