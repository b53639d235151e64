// Allocates through inlined functions, templates and a lambda, for the tests of source lines.
// With -DREBUILT it is another build of the same program, with its code a little further on.
#include "tests/hosts/host.h"

#include <vector>

#define INLINED __attribute__((always_inline)) static inline

namespace {
struct Local { // g++ gives std::vector<Local>'s functions no linker names
    char bytes[1000];
};
} // namespace

#ifdef REBUILT
#define PADDING() __asm__ volatile(".rept 23\nnop\n.endr")
#else
#define PADDING()
#endif

extern "C" {
INLINED void *innermost(size_t size) {
    return keep(malloc(size)); // line of malloc
}

INLINED void *middle(size_t size) {
    return keep(innermost(size)); // line of innermost
}

NAMED void fill_cache(void) {
    PADDING();
    keep(middle(3 << 20));    // line of middle
    keep(calloc(1, 2 << 20)); // line of calloc
}

NAMED void fill_vector(void) {
    auto *locals = new std::vector<Local>;
    auto grow = [&] { locals->reserve(1000); };
    grow();
    keep(locals);
}
}

int main(int argc, char **) {
    PADDING();
    fill_cache();
    fill_vector();
    if (argc > 1)
        pause_at("allocated");
    return 0;
}
