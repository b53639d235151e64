// Binds this library's own calls straight to libc and libm. The loader goes by the name alone, so
// it may have chosen a variable of the program's, as with `FILE *log`, or a wrapper such as
// libfaketime, which allocates and so cannot be called from inside malloc.
#pragma once

// It may be called inside malloc: it neither allocates nor locks. It may change errno.
void own_imports_repair(void);
