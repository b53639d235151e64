// The part of the C library that a dump needs.
//
// A dump runs on a thread that glibc does not know of, at any moment. So it may call nothing that
// the program can interpose, that takes a lock, or that uses glibc's state for a thread. The
// functions of this folder have the standard names, and seal.sh binds the library's copy of dump/
// to them.
// Each is safe in a signal handler, and none is a cancellation point.
#pragma once

#include <stddef.h>
#include <time.h>

// Call it before anything else in dump/: it tells what only glibc knows.
void runtime_init(const int *own_errno, size_t page_bytes, const char *(*describe_error)(int));

// The sampler times births by the program's clock_gettime, which it may
// define itself. Pass that function, on a thread of the program's, and this folder's
// CLOCK_MONOTONIC and CLOCK_REALTIME go on from its readings. It leaves errno alone.
void runtime_align_clocks(int (*read_programs_clock)(clockid_t, struct timespec *));

// This folder's `syscall`, for code outside the seal. It heeds the program's sandbox.
long runtime_syscall(long number, ...);
