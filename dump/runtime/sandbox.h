// Keeps our system calls from being the death of a program that has installed a seccomp filter.
//
// We keep a copy of each filter and run it before each call of ours. A call for which the kernel
// would kill or signal the program is not made, and fails with EPERM.
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stdint.h>

struct sandbox_filter;

// Call it just before the program installs this filter, and withdraw the result if that fails.
// Returns NULL if there is no memory for the copy.
struct sandbox_filter *sandbox_add(const struct sock_fprog *program);
void sandbox_withdraw(struct sandbox_filter *filter);

// A thread of ours starts by passing what its creator got from the first to the second. Later
// filters do not bind it, so it must not exist while one is installed for all threads. The
// program's threads are taken to be bound by every filter.
unsigned sandbox_inheritance(void);
void sandbox_inherit(unsigned inheritance);

// Has the calling thread overlook the newest filter, until it passes the result to sandbox_inherit.
unsigned sandbox_overlook_newest(void);

// Whether the calling thread must not make this call.
bool sandbox_punishes(long number, const uint64_t arguments[6]);

// Whether the call would even be carried out, if its arguments were 0.
bool sandbox_allows(long number);
