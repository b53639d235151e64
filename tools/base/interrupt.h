// Lets a command that waits end in good order on Ctrl-C, SIGTERM or a hang-up.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "tools/base/failure.h"

// From here on, those signals only cut interrupt_wait short. Returns a descriptor that they make
// readable, for a command with a loop of its own, or -1.
int interrupt_catch(struct failure *failure);
int interrupt_catch_or_die(void);

enum wakening { WOKEN_BY_TIME, WOKEN_BY_INTERRUPT, WOKEN_BY_INPUT };

// Waits for an interrupt, the end of the time, or input on `file`, which may be -1.
enum wakening interrupt_wait(uint64_t ns, int file);

// Gives the signals their usual effect again.
void interrupt_release(void);
