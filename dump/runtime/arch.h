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

// The clone system call. The new thread starts with the default floating-point modes, calls `run`
// and then ends. The kernel keeps its id in *id while it lives.
long arch_clone(unsigned long flags, void *stack_top, _Atomic pid_t *id, void *thread_pointer,
                void (*run)(void));

void arch_call_on_stack(void *stack_top, void (*run)(void));
