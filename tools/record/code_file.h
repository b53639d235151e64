// A file of code that a recorded process has mapped, with what a stack walk asks of it.
// Addresses here are the file's own. The file may be damaged.
#pragma once

#include "tools/base/key_table.h"
#include "tools/proc/symbols/object_file.h"

#include <elfutils/libdw.h>

struct address_range {
    uint64_t start, limit;
};

// What is known of one address. Finding it out is slow, so it is kept.
struct code_point {
    Dwarf_Frame *rule;  // how to find the caller; NULL where the file does not say
    const char *symbol; // NULL for none, or until `has_sought_symbol`
    bool has_sought_symbol;
};

struct code_file {
    char *path; // as the process knows it
    uint64_t inode;
    bool was_sought;           // opening waits for the first address in the file
    struct object_file object; // closed if it could not be found
    void *image;               // for the vDSO, which is no file
    Dwarf_CFI *rules;
    bool defines_locks; // it is the C library, or has it linked in
    ARRAY(struct code_point) points;
    struct key_table addresses; // of the points
};

// Each returns whether the file is open afterwards. The first refuses a file with another inode.
bool code_file_open(struct code_file *file, const char *path);
bool code_file_open_vdso(struct code_file *file);
void code_file_free(struct code_file *file);

// The fullest that the file has, or NULL.
Elf_Scn *code_file_symbol_table(const struct code_file *file);

// Both return NULL if the file has none for this address. The result lasts as long as the file.
Dwarf_Frame *code_file_rule(struct code_file *file, uint64_t address);
const char *code_file_symbol(struct code_file *file, uint64_t address);

// The function that holds an address, by the unwind tables, which even stripped files have.
bool code_file_function(struct code_file *file, uint64_t address, struct address_range *function);

// The file's bytes for a range of addresses, or NULL if it does not have them all.
const uint8_t *code_file_bytes(const struct code_file *file, uint64_t address, uint64_t size);
