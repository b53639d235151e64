// Makes each kind of call 16 times, which the thread's cache can serve, and calls end_of_part after
// each kind. It does all that twice, so that the second time meets nothing new.
#include "host.h"

#include <new>

static void *objects[16];

NAMED static void end_of_part() {
    keep(objects);
}

template <typename Call> static void for_each_object(Call call) {
    for (void *&object : objects)
        call(object);
    end_of_part();
}

int main() {
    for (int pass = 0; pass < 2; pass++) {
        for_each_object([](void *&object) { object = malloc(64); });
        for_each_object([](void *&object) { free(object); });
        for_each_object([](void *&object) { object = calloc(4, 16); });
        for_each_object([](void *&object) { object = realloc(object, 128); });
        for_each_object([](void *&object) { free(object); });
        for_each_object([](void *&object) { object = operator new(64); });
        for_each_object([](void *&object) { operator delete(object, 64); });
    }
}
