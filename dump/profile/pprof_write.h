// Encodes a profile as gzipped profile.proto, one sub-message at a time.
#pragma once

#include "dump/profile/profile.h"

// Takes the next piece of the file. Returns 0, or -1 with errno set.
typedef int pprof_sink(void *context, const void *bytes, size_t size);

// Both allocate, and return 0, or -1 with errno set. The caller frees `*bytes`.
int pprof_write(const struct profile *profile, pprof_sink *sink, void *context);
int pprof_encode(const struct profile *profile, void **bytes, size_t *size);

// The same in steps, for a profile whose samples are never all in memory. At the beginning it needs
// only its types and time, and locations only by the end. Its samples may be replaced after each
// put.
struct pprof_writer;
// Returns NULL when memory runs out.
struct pprof_writer *pprof_begin(const struct profile *profile, pprof_sink *sink, void *context);
// These return 0 or an errno value. The second frees the writer, and finishes the file only if
// `error` is 0.
int pprof_put_samples(struct pprof_writer *writer);
int pprof_end(struct pprof_writer *writer, int error);
