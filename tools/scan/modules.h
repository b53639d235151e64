// The program and its libraries, as far as they name data: globals, thread-locals and vtables.
#pragma once

#include "tools/proc/symbols/finder.h"
#include "tools/scan/fields.h"
#include "tools/scan/target.h"

struct data_symbol {
    uint64_t start, size_bytes; // as the file has them
    const char *name;           // mangled; it lasts as long as the file is open
};

typedef ARRAY(struct data_symbol) data_symbols; // by start

struct module {
    char *file_name;
    uint64_t load_bias;
    uint64_t start, data_start, limit; // in the process; the writable segments come last
    uint64_t thread_local_bytes;       // with the padding that aligns them
    bool is_program;
    bool is_runtime;
    bool has_cxx;
    struct module_files files;
    data_symbols globals, thread_locals;
    struct fields *fields; // NULL until it is needed
};

struct modules {
    ARRAY(struct module) list; // by address
    struct finder finder;
    // Those of the process that was scanned before, or NULL. Workers have the same files, and what
    // was read of one is taken from there.
    struct modules *earlier;
    bool names_fields;
    bool names_nothing; // no symbols are read
    bool has_cxx;
};

// Whether a file of this base name is the C library, the loader or this profiler.
bool is_runtime_file(const char *name);

// Opens the file of each loaded module that is still the build which was loaded. The others' data
// is scanned all the same, under the name of its mapping.
void modules_open(struct modules *modules, struct target *target, const struct address_space *space,
                  const struct snapshot *snapshot);
// Reads now the debug information that naming would otherwise read when it first needs it.
void modules_read_ahead(struct modules *modules);
void modules_end(struct modules *modules);

struct module *modules_find(const struct modules *modules, uint64_t address);
bool modules_has_symbol(const struct modules *modules, uint64_t address);

// Each of these returns text that the caller frees.

// "server.db", "g_cache", or "redis-server+0x1a2b8" where no symbol holds the address.
char *modules_name_global(struct modules *modules, struct module *module, uint64_t address);
// For a word so far into the program's own thread-locals, or NULL.
char *modules_name_thread_local(const struct modules *modules, uint64_t offset);
// The class whose vtable holds an address, or NULL. The standard library's classes get none.
char *modules_name_class(const struct modules *modules, uint64_t address);
