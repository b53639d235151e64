// Explains the objects that nothing leads to, by their reference counts.
#pragma once

#include "cpython/heap/heap.h"

// Gives those that it can explain a root FROM_NOWHERE, and leaves the rest with
// no parent.
void explain_unreached(struct heap *heap);
