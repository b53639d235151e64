// Address space that is set aside at start-up and given up when a dump finds no other, so that a
// program which has run into its limit on memory still gets one. None of it is ever resident.
//
// Nothing here allocates or locks; all of it may change errno.
#pragma once

#include <stddef.h>

// At start-up, and when the program has changed its limits.
void reserve_fit_to_limits(void);

// Maps private, writable pages. Returns NULL if there is no room, even with the reserve.
void *reserve_map(size_t bytes, int more_flags);

// After a dump: sets aside again as much of the reserve as can be had.
void reserve_renew(void);
