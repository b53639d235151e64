// A processor's registers, by their DWARF numbers, and how perf events hand them over.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)
enum { REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_PC = 16, REGISTER_COUNT = 17 };
// perf's ax to ip, then r8 to r15, and the DWARF number of each in that order.
#define PERF_REGISTER_MASK UINT64_C(0xff01ff)
#define PERF_REGISTER_NUMBER(index) \
    ((const uint8_t[]){0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15}[index])
#define CODE_ADDRESS_MASK UINT64_MAX
#elif defined(__aarch64__)
enum { REGISTER_FP = 29, REGISTER_SP = 31, REGISTER_PC = 32, REGISTER_COUNT = 33 };
#define PERF_REGISTER_MASK ((UINT64_C(1) << REGISTER_COUNT) - 1)
#define PERF_REGISTER_NUMBER(index) (index)
#define CODE_ADDRESS_MASK ((UINT64_C(1) << 48) - 1) // a return address may be signed above that
#else
#error "heaptally record does not know this processor"
#endif

struct registers {
    uint64_t values[REGISTER_COUNT];
    uint64_t known; // a bit for each
};

static inline bool register_is_known(const struct registers *registers, uint64_t number) {
    return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value) {
    registers->values[number] = value;
    registers->known |= UINT64_C(1) << number;
}
