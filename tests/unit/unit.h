// cmocka, after the headers that it expects to have been included.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

// cmocka's fail() would hide the one of tools/base/failure.h.
#undef fail
#undef fail_msg
#define fail_msg(format, ...) (print_error(format "\n", ##__VA_ARGS__), _fail(__FILE__, __LINE__))

// Declares a test that has no use for cmocka's state.
#define TEST(name) static void name(__attribute__((unused)) void **state)

// A repeatable stream of random numbers (splitmix64) for property tests.
static inline uint64_t test_random(uint64_t *seed) {
    uint64_t bits = *seed += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}
