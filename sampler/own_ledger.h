// This process's ledger, as a source for the reader. Reading takes no lock and cannot fail.
#pragma once

#include "dump/snapshot.h"

extern const struct ledger_source OWN_LEDGER;
