// The stacks in valgrind's suppressions: matching one, and writing one.
#pragma once

#include "dump/profile/profile.h"

// The lines of a block, the innermost frame first.
typedef ARRAY(char *) frame_patterns;

// Whether a line is "fun:NAME", "obj:PATH", "src:FILE", "src:FILE:LINE" or "...".
bool is_frame_pattern(const char *line);

// Whether the patterns match the start of the stack with these locations.
bool valgrind_stack_matches(const frame_patterns *patterns, const struct profile *profile,
                            const uint32_t *locations, size_t count);

// A block for a sample's stack, which valgrind reads too. It is safe to show, and the caller frees
// it. `name` may be NULL.
char *valgrind_suppression(const struct profile *profile, size_t sample, const char *name);
