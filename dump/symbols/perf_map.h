// Names generated code from /tmp/perf-PID.map, in which a runtime such as node or the JVM lists
// what it has compiled: "START SIZE NAME" on each line, with the numbers in hex.
// The file is untrusted. This allocates and reads files.
#pragma once

#include "dump/profile/profile.h"

// Follows the name of code whose address the file gives to other code too, at another time.
#define PERF_MAP_REUSED " (address reused)"

// Names the locations that have an address, and neither a mapping nor a name. `process` is the
// folder in /proc of the process or of one of its threads. A file that was last written before
// `started_ns`, counted from 1970, is of an earlier process with the same id, and is not used.
void perf_map_name_locations(struct profile *profile, const char *process, uint64_t started_ns);
// The same for a process that has ended, from our own /tmp. The file has to be ours, or root's.
void perf_map_name_for_ended(struct profile *profile, uint64_t pid, uint64_t started_ns);
