// The life of the ledger file of HEAPTALLY_LEDGER: it is there exactly while a kill would leave
// something worth reading. These calls do not allocate, are safe in a signal handler and in a vfork
// child, and leave errno alone.
#pragma once

#include "dump/base/settings.h"

void ledger_file_life_start(const struct settings *settings);
void ledger_file_life_after_fork(void);

// When the program is about to end or be replaced in the ordinary way. Returns whether there was
// a file, which ledger_file_life_resume brings back if exec fails.
bool ledger_file_life_stop(void);
void ledger_file_life_resume(void);
