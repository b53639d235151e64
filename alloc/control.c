// jemalloc's control interface. It is watched for the two commands that end objects with no call to
// free, after which the profile is wrong and must say so. It allocates and locks as jemalloc does.
#include "alloc/base/shim.h"
#include "sampler/ledger/ledger.h"

enum { ARENA_COMMAND_PARTS = 3 }; // "arena", its number, and the command

// A mib is a command's name as jemalloc's numbers. The middle one, the arena, may be any.
static bool is_arena_command(const size_t *mib, const char *example) {
    size_t known[ARENA_COMMAND_PARTS], length = ARENA_COMMAND_PARTS;
    return je_mallctlnametomib(example, known, &length) == 0 && mib[0] == known[0] &&
           mib[2] == known[2];
}

static void note_command(const size_t *mib, size_t length) {
    if (length == ARENA_COMMAND_PARTS && sampler_is_running() &&
        (is_arena_command(mib, "arena.0.reset") || is_arena_command(mib, "arena.0.destroy")))
        ledger_set_flag(LEDGER_ARENA_DISCARDED);
}

int mallctlnametomib(const char *name, size_t *mib, size_t *length) {
    return je_mallctlnametomib(name, mib, length);
}

int mallctlbymib(const size_t *mib, size_t length, void *old, size_t *old_size, void *value,
                 size_t value_size) {
    int error = je_mallctlbymib(mib, length, old, old_size, value, value_size);
    if (!error && !old && !value)
        note_command(mib, length);
    return error;
}

int mallctl(const char *name, void *old, size_t *old_size, void *value, size_t value_size) {
    int error = je_mallctl(name, old, old_size, value, value_size);
    size_t mib[ARENA_COMMAND_PARTS], length = ARENA_COMMAND_PARTS;
    if (!error && !old && !value && je_mallctlnametomib(name, mib, &length) == 0)
        note_command(mib, length);
    return error;
}
