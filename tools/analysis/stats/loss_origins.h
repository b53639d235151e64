// Tells the rows whose loss hangs from something that another row, or no sample, allocated.
#pragma once

#include "tools/analysis/stats/holdings.h"

// Sets `lost_through` and `lost_with` in holdings whose sums are complete.
void find_loss_origins(struct holdings *holdings, const struct measure *measure,
                       struct namer *namer);
