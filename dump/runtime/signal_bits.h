// A set of signals as the kernel has it: one word. glibc's sigset_t starts with that word.
#pragma once

#include <signal.h>
#include <stdint.h>

#define KERNEL_SIGSET_BYTES sizeof(uint64_t)
#define ALL_SIGNALS UINT64_MAX

// No bit for a number that is no signal, such as 0.
static inline uint64_t signal_bit(int number) {
    return number > 0 && number < NSIG ? UINT64_C(1) << (number - 1) : 0;
}

static inline uint64_t signal_bits(const sigset_t *set) {
    return set->__val[0];
}

static inline sigset_t signal_set(uint64_t bits) {
    return (sigset_t){{bits}};
}
