// Has libunwind work out the rule for a code address, by taking one step over made-up registers
// and memory. Only its remote interface is used, which keeps nothing for each thread.
#pragma once

#include "sampler/os/find_object.h"
#include "sampler/unwind/rule.h"

// Loads libunwind, so it allocates and takes the loader's lock. On false, dlerror may say why.
bool rule_probe_load(void);
// The same, for a libunwind that has been opened already.
bool rule_probe_use(void *library);
bool rule_probe_is_loaded(void);

// `object` holds the address, or is NULL for code outside any module. One thread at a time may be
// in here. It runs on a stack of its own, with signals blocked, and may change errno.
struct rule rule_probe(const struct dl_find_object *object, uintptr_t address);

// Whether the caller is our libunwind, which maps memory for itself. It has a stack of its own.
bool rule_probe_is_calling(void);
