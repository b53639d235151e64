// The library has no C++ runtime of its own. When operator new runs out of memory, it borrows the
// program's, to find the new-handler and to throw. These calls allocate and take the loader's lock.
// `caller` is an address in the code that called the operator.
#pragma once

#include <stdint.h>

// The linker name of std::get_new_handler, by which a runtime is known.
#define CXX_GET_NEW_HANDLER "_ZSt15get_new_handlerv"

typedef void new_handler(void);

new_handler *cxx_new_handler(uintptr_t caller);

__attribute__((noreturn)) void cxx_throw_bad_alloc(uintptr_t caller);

// The runtime's own definition of an operator, by its linker name, or NULL.
void *cxx_runtime_operator(const char *name, uintptr_t caller);
