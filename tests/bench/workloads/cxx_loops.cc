// cxx_loops new|locks [iterations=N] [stdio=0|1] [shared_ptr=0|1]: times one loop of C++.
#include "workload.h"

#include <memory>
#include <new>

static bool uses_stdio, uses_formats, uses_shared_ptr;

NAMED static void new_and_delete(worker *self, long iterations) {
    static void *objects[SLOTS];
    static size_t sizes[SLOTS];
    uint64_t random = self->random;
    for (long i = 0; i < iterations; i++) {
        random = next_random(random);
        size_t slot = random >> 54;
        if (objects[slot])
            operator delete(objects[slot], sizes[slot]);
        sizes[slot] = 8 + (random >> 46 & 255);
        objects[slot] = keep(operator new(sizes[slot]));
    }
    self->random = random;
}

struct record {
    long number;
    char text[232];
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): the copy is what is measured
NAMED static long read_copy(std::shared_ptr<record> copy) {
    return copy->number;
}

// glibc and libstdc++ leave out their locks and atomic counts until a second thread starts.
NAMED static void locks(worker *, long iterations) {
    FILE *sink = fopen("/dev/null", "w");
    CHECK(sink);
    for (long i = 0; i < iterations; i++) {
        auto shared = std::make_shared<record>();
        shared->number = i;
        keep(shared.get());
        for (int copies = 0; uses_shared_ptr && copies < 16; copies++)
            read_copy(shared);
        if (uses_stdio && uses_formats)
            fprintf(sink, "%ld: ", shared->number);
        for (int letter = 'a'; uses_stdio && letter < 'a' + 16; letter++)
            putc(letter, sink);
        if (uses_stdio && uses_formats)
            fputs(" done\n", sink);
    }
    fclose(sink);
}

int main(int argc, char **argv) {
    CHECK(argc > 1);
    uses_stdio = argument(argv, "stdio", 1);
    uses_formats = argument(argv, "formats", 1);
    uses_shared_ptr = argument(argv, "shared_ptr", 1);
    time_loop(argv, strcmp(argv[1], "new") == 0 ? new_and_delete : locks);
}
