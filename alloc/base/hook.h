// A hook is a function of the C library's that we define too. It passes the call on to the next
// definition, which is the C library's, or that of a library which was loaded after ours.
//
// Nothing here allocates, locks or touches errno, so a hook can be called at any moment.
#pragma once

#include "alloc/base/libc_versions.h" // written by libc_versions.sh

#include <stdbool.h>

struct hook {
    const char *name;
    void *function, *next;
    bool next_is_libcs;
};

// The linker gathers them into one list.
__attribute__((visibility("hidden"))) extern struct hook __start_hooks[], __stop_hooks[];

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators
// Lists a hook_NAME that is defined and exported elsewhere.
#define HOOK_IN_ASSEMBLY(type, name, parameters)                                                   \
    __attribute__((visibility("default"))) type hook_##name parameters;                            \
    static struct hook name##_hook                                                                 \
        __attribute__((section("hooks"), used, aligned(sizeof(void *)))) = {#name, hook_##name, 0, \
                                                                            false}

#define DEFINE_HOOK(type, name, parameters, export) \
    HOOK_IN_ASSEMBLY(type, name, parameters);       \
    __asm__(export);                                \
    type hook_##name parameters
// NOLINTEND(bugprone-macro-parentheses)

// Begins the definition of hook_NAME. It is exported under the C library's versions of the name,
// none of them as the default, so it gets only the references that were linked to the C library.
// A library with a variable of its own called `daemon` or `sigset` keeps that.
#define HOOK(type, name, parameters) DEFINE_HOOK(type, name, parameters, LIBC_VERSIONS_OF_##name)

// This gets every reference to the name. It is for functions that other libraries wrap too, as
// tcmalloc does mmap: a program that is linked to one of those refers to them with no version.
#define HOOK_ANY_VERSION(type, name, parameters) \
    DEFINE_HOOK(type, name, parameters, ".globl " #name "\n.set " #name ", hook_" #name)

#define NEXT(name) ((__typeof__(hook_##name) *)hook_next(&name##_hook))

void hook_find_next(struct hook *hook);

static inline void *hook_next(struct hook *hook) {
    if (__builtin_expect(!__atomic_load_n(&hook->next, __ATOMIC_ACQUIRE), 0))
        hook_find_next(hook);
    return hook->next;
}

// False if the C library comes before us, as when we are opened with dlopen. No hook is then
// called.
bool hooks_are_in_front(void);
