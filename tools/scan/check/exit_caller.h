// The frames of `exit` lie where the program's last functions had theirs, and the words in them
// that `exit` never writes still point to what those functions lost.
#pragma once

#include "tools/scan/target.h"

// For a traced thread that is stopped in the system call that ends it or its process: sets its
// stack pointer and registers to those of the function that called `exit` or `_exit`. Where it
// cannot tell, it leaves more of the stack in use, which can hide a loss but not invent one.
void unwind_to_exit_caller(struct scanned_thread *thread);
