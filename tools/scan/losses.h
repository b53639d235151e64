// Tells the lost objects that nothing points to from those that hang from them.
#pragma once

#include "tools/scan/fates.h"

enum loss_flag {
    LOSS_DIRECT = 1,   // no other lost object points to it, or it is the first of its cycle
    LOSS_IN_CYCLE = 2, // it is in a cycle that nothing else points to, or hangs from one
};

// Returns the flags of each object, which the caller frees. Of a cycle's members, the one that
// comes first in `oldest_first` is the direct loss.
uint8_t *classify_losses(const struct suspects *suspects, const uint32_t *oldest_first,
                         size_t count);
