// Start-up comes in two parts. The sampler starts in the first malloc, which may come from another
// library's constructor and can only make system calls. Our own constructor does the rest.
#pragma once

#include <stdbool.h>

// False until our constructor has finished.
extern bool has_started;

// May be called inside malloc. It does not allocate, and leaves errno alone.
void start_early(void);

static inline void start_sampler_once(void) {
    if (__builtin_expect(!__atomic_load_n(&has_started, __ATOMIC_RELAXED), 0))
        start_early();
}

// Only libheaptally-check.so has this, so its address tells.
__attribute__((weak, visibility("hidden"))) extern const bool is_under_check;
