// Readable names for C++ and Rust functions, in pprof's style: no parameters, template arguments,
// return type or hash.
#pragma once

#include "dump/profile/profile.h"

// Sets each function's name. The linker's name stays in system_name. It may be called again.
void demangle_functions(struct profile *profile);

// The same for one symbol, which may be a variable's. The caller frees it.
char *demangle_name(const char *name, bool keeps_arguments);
