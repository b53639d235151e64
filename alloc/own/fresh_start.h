// Takes the library back to how it was before the sampler first started. While it was detached it
// missed frees and unloads, so nothing that it knew still holds. In a forked child its locks may be
// held too, by threads that the child does not have.
//
// No visit may be under way (visits.h). Nothing here allocates or locks; it may change errno.
#pragma once

#include <stdbool.h>

// Notes the state to come back to. False if there is no memory for that.
bool fresh_start_prepare(void);

void fresh_start(void);
