// The C half of stack_shapes.cc, as a shared library.
#include "tests/hosts/host.h"

NAMED void library_calls_back(void (*callback)(void), int depth) {
    char sized_at_run_time[depth * 100 + 1];
    keep(sized_at_run_time);
    if (depth == 0)
        callback();
    else
        library_calls_back(callback, depth - 1);
}
