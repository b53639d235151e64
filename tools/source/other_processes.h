// Without --all a report shows one process, and must not pass for that of its whole service.
#pragma once

#include "dump/profile/profile.h"

#include <sys/types.h>

// Gives the profile that was loaded from `argument` a warning if other processes are in sight: the
// descendants of a pid, the rest of a directory, or the children that a dump tells of.
void warn_of_other_processes(struct profile *profile, const char *argument);
// The same for a report that already says what it does about the runs before a restart.
void warn_of_concurrent_processes(struct profile *profile, const char *argument);
void warn_of_descendants(struct profile *profile, pid_t pid);

// How many of a process's descendants may be profiled.
size_t count_profiled_descendants(pid_t pid);
