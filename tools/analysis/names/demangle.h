// Readable names for C++ and Rust functions, in pprof's style: no parameters, template arguments,
// return type or hash.
#pragma once

#include "dump/profile/profile.h"

// Sets each function's name. The linker's name stays in system_name. It may be called again.
void demangle_functions(struct profile *profile);
