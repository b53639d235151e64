// Tells a frame's real return address from a stale one, by the instruction before it.
#pragma once

#include "tools/record/stack_walk.h"

// Whether `caller` ends a call that could have led into the function of `callee`.
// Always false on other processors than x86-64.
bool call_fits(const struct stack_frame *caller, const struct stack_frame *callee);
