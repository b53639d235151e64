// Allocates 0 bytes with an alignment and deletes them by size, as std::pmr does when asked for 0.
#include "tests/hosts/hazard.h"

#include <new>
#include <set>

int main() {
    const std::align_val_t alignment{64};
    static void *objects[1000];
    for (size_t size : {8, 64, 8, 64}) {
        for (void *&object : objects)
            object = keep(operator new(0, alignment));
        for (void *object : objects)
            operator delete(object, size_t(0), alignment);
        std::set<void *> distinct;
        for (void *&object : objects)
            CHECK(distinct.insert(object = malloc(size)).second);
        for (void *object : objects)
            free(object);
    }
    puts("no address came twice");
}
