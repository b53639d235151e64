// The life of the ledger file of HEAPTALLY_LEDGER: it is there exactly while a kill would leave
// something worth reading. These calls do not allocate, are safe in a signal handler and in a vfork
// child, and leave errno alone.
#pragma once

#include "dump/settings.h"

void recorder_start(const struct settings *settings);
void recorder_after_fork(void);

// When the program is about to end or be replaced in the ordinary way. Returns whether there was
// a file, which recorder_resume brings back if exec fails.
bool recorder_stop(void);
void recorder_resume(void);
