// Calls each of C++'s twenty operators, to be linked with replaced_operators.cc.
#include "tests/hosts/hazard.h"

#include <new>

#define SHOW(allocation, release, ...)                           \
    do {                                                         \
        printf("\n%s, %s:", #allocation, #release #__VA_ARGS__); \
        release(keep(allocation) __VA_OPT__(, ) __VA_ARGS__);    \
    } while (0)

extern "C" NAMED void call_each(size_t size, std::align_val_t alignment) {
    SHOW(operator new(size), operator delete);
    SHOW(operator new(size), operator delete, size);
    SHOW(operator new(size, std::nothrow), operator delete, std::nothrow);
    SHOW(operator new[](size), operator delete[]);
    SHOW(operator new[](size), operator delete[], size);
    SHOW(operator new[](size, std::nothrow), operator delete[], std::nothrow);
    SHOW(operator new(size, alignment), operator delete, alignment);
    SHOW(operator new(size, alignment), operator delete, size, alignment);
    SHOW(operator new(size, alignment, std::nothrow), operator delete, alignment, std::nothrow);
    SHOW(operator new[](size, alignment), operator delete[], alignment);
    SHOW(operator new[](size, alignment), operator delete[], size, alignment);
    SHOW(operator new[](size, alignment, std::nothrow), operator delete[], alignment, std::nothrow);
}

extern "C" NAMED void keep_small_objects() {
    for (int i = 0; i < 4096; i++)
        keep(operator new(8192));
}

int main() {
    call_each(SURE_BYTES, std::align_val_t(64));
    volatile size_t too_much = size_t(1) << 60;
    CHECK(!keep(operator new(too_much, std::nothrow)));
    CHECK(!keep(operator new[](too_much, std::align_val_t(64), std::nothrow)));
    keep_small_objects();
}
