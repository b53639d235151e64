// Reads folded stacks: a line for each stack, "root;caller;leaf VALUE". The format does not say
// what the values count, so they get no unit and no interval. Nothing here prints or opens a file.
#pragma once

#include "dump/profile/profile.h"
#include "tools/base/failure.h"

// The format has no header, so this goes by whether the first few lines all have that form.
bool is_folded(const void *bytes, size_t size);

// Returns NULL on failure. The message names a line, and no file.
struct profile *folded_read(const void *bytes, size_t size, struct failure *failure);
