#include "alloc/base/next_function.h"

#include <dlfcn.h>

__attribute__((visibility("hidden"))) extern struct next_function __start_next_functions[],
    __stop_next_functions[];

void *next_function_find(struct next_function *function) {
    if (!function->address)
        function->address = dlsym(RTLD_NEXT, function->name);
    return function->address;
}

void next_functions_init(void) {
    for (struct next_function *each = __start_next_functions; each < __stop_next_functions; each++)
        next_function_find(each);
}
