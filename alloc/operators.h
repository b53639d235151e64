// C++'s operator new and delete.
#pragma once

// Finds out whether the program replaces any of them, or the malloc that they are built on. Call it
// before any plugin can have been loaded. It neither allocates nor locks, and may be called again.
void operators_init(void);
