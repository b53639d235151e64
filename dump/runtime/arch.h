// The few things that dump/runtime cannot say in C. They are in arch.S.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// Returns what the kernel does: a negative errno value for a failure.
long arch_system_call(long number, const uint64_t arguments[6]);

static inline bool arch_is_error(long result) {
    return result < 0 && result >= -4095;
}

// The system call clone or clone3. The new thread starts with the default floating-point modes,
// calls `run` and then ends.
long arch_clone(long number, const uint64_t arguments[6], void (*run)(void));
