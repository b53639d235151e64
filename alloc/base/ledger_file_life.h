// Makes and removes the ledger file of HEAPTALLY_LEDGER. It is removed when the program ends in the
// ordinary way, so a file that is left behind is that of a process which was killed.
// These calls do not allocate, are safe in a signal handler and in a vfork child, and leave errno
// alone.
#pragma once

#include "dump/base/settings.h"

void ledger_file_life_start(const struct settings *settings);
void ledger_file_life_after_fork(void);

// Removes the file, when the program is about to end or be replaced in the ordinary way. Returns
// whether there was a file, which ledger_file_life_resume brings back if exec fails.
bool ledger_file_life_stop(void);
void ledger_file_life_resume(void);
