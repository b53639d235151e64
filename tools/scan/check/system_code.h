// Losses that are none of the user's: a shell's, make's or a compiler's.
#pragma once

#include "tools/scan/scan.h"

// Excuses each lost object whose whole stack is in the system's directories, and all that hangs
// from it. Returns the bytes that are no longer lost.
uint64_t excuse_system_losses(struct scan *scan);
