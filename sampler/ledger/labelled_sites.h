// The labelled parts of sites. Labels such as request ids never end, so these records have a budget
// of their own, and those with nothing live are reused, the longest idle first.
// The first lane's lock guards all of this. Nothing here allocates.
#pragma once

#include "sampler/ledger/sites.h"

// Finds the record or makes it, for a sample born at `born`. NULL if all the budget is live.
struct ledger_labelled_site *labelled_site_for(const struct ledger_site *site,
                                               const struct label_text *labels, uint64_t born);

// To be called when a record is left with nothing live.
void labelled_site_rest(struct ledger_labelled_site *labelled);
