// A hook is a function of the C library's that we define too. It passes the call on to the next
// definition, which is the C library's, or that of a library which was preloaded after ours.
#pragma once

struct next_function {
    const char *name;
    void *address;
};

// The linker gathers these into one list. A hook needs one before it can use NEXT.
#define DECLARE_NEXT(name)                  \
    static struct next_function next_##name \
        __attribute__((section("next_functions"), used, aligned(sizeof(void *)))) = {#name, 0}

#define NEXT(name) ((__typeof__(name) *)next_function_find(&next_##name))

// It calls dlsym only before next_functions_init, when another library's constructor uses a hook.
void *next_function_find(struct next_function *function);

// Looks them all up now, because dlsym is not safe everywhere that a hook is called.
void next_functions_init(void);
