// Deletes large objects through a small base class that has no virtual destructor, so delete is
// told the wrong size. That is against the standard, but common, and it works on glibc.
#include "tests/hosts/hazard.h"

#include <cstring>
#include <malloc.h>
#include <new>

struct Base {
    long number;
};

template <size_t size> struct Derived : Base { char text[size]; };

template <size_t size> NAMED static void delete_as_base() {
    static Base *objects[2000];
    for (int round = 0; round < 10; round++) {
        for (Base *&object : objects) {
            auto *derived = new Derived<size>;
            memset(derived->text, round, size);
            object = static_cast<Derived<size> *>(keep(derived));
            object->number = &object - objects;
        }
        for (Base *&object : objects) {
            CHECK(object->number == &object - objects);
            delete object;
        }
    }
}

int main() {
    delete_as_base<200>();
    delete_as_base<20000>();
    // The other way about, jemalloc would hand the small object out again as a large one.
    void *small = keep(operator new(64, std::align_val_t(64)));
    operator delete(small, 1024, std::align_val_t(64));
    CHECK(malloc_usable_size(keep(operator new(1024, std::align_val_t(64)))) >= 1024);
    puts("done");
}
