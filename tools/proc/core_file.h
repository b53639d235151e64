// The ledger inside a core dump. Nothing here prints or exits.
#pragma once

#include "tools/proc/ledger_failure.h"

// Whether a file that starts with these bytes is an ELF file, as a core dump is.
bool is_elf_file(const void *start, size_t size);

// Reads an open file, which messages call `name`. Returns NULL on failure.
struct profile *core_file_profile(int file, const char *name, bool peak, struct failure *failure);

// The rest is for a reader of more than the ledger.

// Memory that the file holds, or would if it were whole.
struct core_segment {
    uint64_t address, offset, size;
    bool is_writable;
};

struct core {
    int file;
    const char *name;
    uint64_t file_bytes;
    uint64_t whole_bytes; // the least that the file would have if it were not cut off
    ARRAY(struct core_segment) segments; // by address
    struct ledger_anchor anchor;
    bool lacks_memory; // a read asked for memory that the file does not hold
};

// Finds the segments and the anchor. `core` needs core_end whatever the result.
bool core_open(struct core *core, int file, const char *name, struct failure *failure);
void core_end(struct core *core);

bool core_is_cut_off(const struct core *core);
bool core_fail_cut_off(const struct core *core, struct failure *failure);

// The `read` of a memory source whose context is the core.
bool core_read_memory(void *context, uint64_t address, void *to, size_t size);
struct ledger_source core_ledger(struct core *core);
