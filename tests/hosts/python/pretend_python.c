// Exports what version 3.MINOR of the interpreter does. Its frames point anywhere at all.
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#ifndef MINOR
#define MINOR 11
#endif

const unsigned long Py_Version = 0x030000f0 | MINOR << 16;
void *volatile kept;

enum { PAGE = 4096, WORDS = PAGE / sizeof(uintptr_t) };
static uintptr_t *heap; // one page, between two that cannot be read
static struct {
    uintptr_t header[3];
    const char *name;
} code_type = {.name = "code"};

void *PyGILState_GetThisThreadState(void) {
    return heap;
}

static uintptr_t any_word(void) {
    switch (random() % 12) {
    case 0:
        return (uintptr_t)heap - PAGE + random() % (3L * PAGE);
    case 1:
        return (uintptr_t)random() << random() % 34;
    case 2:
    case 3:
        return random() % 256;
    case 4:
    case 5:
        return (uintptr_t)&code_type;
    default:
        return (uintptr_t)(heap + random() % WORDS);
    }
}

int main(void) {
    char *pages = mmap(NULL, 3L * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE) != 0)
        return 1;
    heap = (uintptr_t *)(pages + PAGE);
    for (int round = 0; round < 4000; round++) {
        for (size_t i = 0; i < WORDS; i++)
            heap[i] = any_word();
        kept = malloc(101);
    }
    return 0;
}
