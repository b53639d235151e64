// Each use of the sampler is a visit. In an attached process visits are counted, so that a second
// attach knows when it may replace all of the sampler's state. Nothing here allocates, locks or
// touches errno.
#pragma once

#include <stdbool.h>

// On false the sampler must be left alone, and visit_end is not called.
bool visit_begin(void);
void visit_end(void);

// Begins the counting, with visits refused. False if there is no memory. It may change errno.
bool visits_count(void);

// Refuses new visits, and returns whether those that had begun have all ended. A forked child
// refuses them by itself, and has none.
bool visits_refuse(void);
void visits_admit(void);
