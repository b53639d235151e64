// A thread's registers, from ptrace or from a core dump's note.
#pragma once

#include "tools/scan/target.h"

#include <sys/user.h>

// Sets the thread's general registers and its stack pointer.
void registers_set(struct scanned_thread *thread, const struct user_regs_struct *general);
// Adds the contents of NT_PRFPREG. Compilers move pointers through vector registers.
void registers_set_vector(struct scanned_thread *thread, const void *bytes, size_t size);

// Fills in the registers of a thread that this process traces and that is stopped. `*call` is the
// system call that it was making, if any.
bool registers_fetch(struct scanned_thread *thread, long *call);

// For a thread that waits in one of the C library's system calls: its vector registers, and the
// words just below its stack pointer, have only what earlier functions left there.
void registers_drop_scratch(struct scanned_thread *thread);
