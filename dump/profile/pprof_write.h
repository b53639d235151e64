// Encodes a profile as gzipped profile.proto, one sub-message at a time.
#pragma once

#include "dump/profile/profile.h"

// Takes the next piece of the file. Returns 0, or -1 with errno set.
typedef int pprof_sink(void *context, const void *bytes, size_t size);

// Both allocate, and return 0, or -1 with errno set. The caller frees `*bytes`.
int pprof_write(const struct profile *profile, pprof_sink *sink, void *context);
int pprof_encode(const struct profile *profile, void **bytes, size_t *size);
