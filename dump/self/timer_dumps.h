// Deletes the oldest timer dumps of this process, and nothing else. It allocates.
// Only one thread at a time may call it.
#pragma once

#include "dump/self/dump_file.h"

// Notes a new timer dump, and deletes those before the last `keep`. 0 keeps all.
void timer_dumps_add(const struct dump_file *file, uint64_t keep);

// In a forked child: those so far are the parent's.
void timer_dumps_disown(void);
