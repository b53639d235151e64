// Frees what early_library.c allocated before the profiler had started.
#include "tests/hosts/hazard.h"

void end_early_thread(void);
void free_early_blocks(void);

int main(void) {
    end_early_thread();
    dump("before");
    free_early_blocks();
    puts("done");
}
