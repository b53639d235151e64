// Decodes a code object's table of source lines. Nothing here allocates, locks or touches errno.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Each returns how many lines below the function's first the instruction is. `instruction` counts
// code units of two bytes. The result is 0 where the table gives no line, or is damaged.
int32_t python_line_offset_3_10(const uint8_t *table, size_t size, size_t instruction);
int32_t python_line_offset(const uint8_t *table, size_t size, size_t instruction); // from 3.11
