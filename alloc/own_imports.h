// Gives this library back the system's functions whose names the program uses for something else,
// as with `FILE *log` or `char *uname`. The loader binds our calls to those, by the name alone.
#pragma once

// It may be called inside malloc: it neither allocates nor locks. It may change errno.
void own_imports_repair(void);
