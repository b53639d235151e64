// What the programs that the tests profile have in common.
#pragma once

#include <stdio.h>
#include <stdlib.h>

// Keeps a function whole and under its own name, so that a test can look for it in a stack.
#ifdef __clang__
#define NAMED __attribute__((noinline, disable_tail_calls))
#else
#define NAMED __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

// Like assert, but never compiled out.
#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

__attribute__((noreturn)) static inline void check_failed(const char *file, int line,
                                                          const char *condition) {
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
    abort();
}

// Stops the compiler from removing an allocation that nothing reads.
__attribute__((always_inline)) static inline void *keep(void *pointer) {
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return pointer;
}

// Tells the test that a step is done, and waits for a line, or the end of input, to go on.
static inline void pause_at(const char *step) {
    puts(step);
    fflush(stdout);
    for (int c = getchar(); c != '\n' && c != EOF; c = getchar()) {
    }
}
