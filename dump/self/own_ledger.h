// This process's ledger, as a source for the reader. Reading takes no lock and cannot fail.
#pragma once

#include "dump/ledger/snapshot.h"

extern const struct ledger_source OWN_LEDGER;
