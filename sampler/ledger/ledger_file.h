// Puts a file under the ledger, so that it outlives a kill. No descriptor stays open.
// The caller holds every writer's lock, except where that is said not to be needed. Nothing here
// allocates; all of it may change errno.
#pragma once

#include <stdbool.h>

// Moves the ledger into a new file, unless it still has one with a name. On false, errno says why
// and the ledger is as it was.
bool ledger_file_attach(const char *path);

// Marks the file as ended and removes its name. The ledger carries on in the nameless file. If this
// process may no longer do that, the next relative that makes or removes a file does it instead.
// It needs no lock, and is safe in a signal handler.
void ledger_file_remove(void);

// A forked child would go on writing to its parent's file. So the parent copies the ledger before
// the fork and drops the copy after it. The child calls ledger_file_leave, which needs no lock, to
// put the copy in the file's place. That returns false if it needed a copy and had none.
void ledger_file_copy_for_child(void);
void ledger_file_drop_copy(void);
bool ledger_file_leave(void);
