// Computes only in threads that end before they are due a sample, among many that sleep.
#include "tests/hosts/time/spend.h"

static void *compute(void *nothing) {
    burn(MS);
    return nothing;
}

NAMED static void *doze(void *nothing) {
    pause();
    return nothing;
}

int main(void) {
    for (int i = 0; i < 200; i++) {
        start_named("idle", doze, NULL);
        pthread_join(start_named("brief", compute, NULL), NULL);
    }
    start_named("last", doze, NULL);
    usleep(500000);
    return 0;
}
