// What would make the kernel allow something that it has refused this process. Root in a container
// has no use for sudo, and no user gains by it what the container lacks.
#pragma once

// Both are clauses that can follow a semicolon.
const char *remedy_for_memory(void);
const char *remedy_for_perf_events(void);

// The value of /proc/sys/kernel/`name`, or 0 if there is none.
int kernel_setting(const char *name);
