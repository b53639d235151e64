// Binary search. It never allocates or locks.
#pragma once

#include <stddef.h>

// How many of the indexes from 0 to `count` pass `test`, an expression in `index`. Those that pass
// must all come first.
// NOLINTBEGIN(bugprone-macro-parentheses): `index` is a declarator
#define COUNT_WHILE(index, count, test)               \
    __extension__({                                   \
        size_t low_ = 0, high_ = (count);             \
        while (low_ < high_) {                        \
            size_t index = low_ + (high_ - low_) / 2; \
            if (test)                                 \
                low_ = index + 1;                     \
            else                                      \
                high_ = index;                        \
        }                                             \
        low_;                                         \
    })
// NOLINTEND(bugprone-macro-parentheses)
