#pragma once

#include <stdint.h>

// 2^64 divided by the golden ratio. A product with it has every bit of the other factor in its high
// bits, and sends neighbouring numbers far apart.
#define GOLDEN_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)
