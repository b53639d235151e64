// Each tests/fuzz/NAME.c is a libFuzzer target, listed in meson.build. Beside it,
//   inputs/NAME/     holds tiny seeds, and every input that ever made it fail;
//   NAME_seeds.py    if there is one, writes larger seeds into the current folder. It may import
//                    from tests/support.
// `./dev fuzz NAME` starts from both, and `./dev test` replays both.
#pragma once

#include "dump/profile/profile.h"

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

// Does with a profile what commands do, since a parser's fault may show only there, and frees it.
// Accepts NULL.
void use_profile(struct profile *profile);

// Scans the heap in a core dump, and uses the profile.
void scan_core(const uint8_t *bytes, size_t size);
