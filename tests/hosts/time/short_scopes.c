// Works for two tenants by turns, for 100 microseconds each, until its input ends. Another thread
// got its label before any recording began, and sleeps. With an argument, a forked child does the
// work.
#define HEAPTALLY_OPTIONAL
#include "heaptally.h"
#include "tests/hosts/time/spend.h"

__attribute__((always_inline)) static inline void spin(void) {
    for (int64_t end = now_on(CLOCK_MONOTONIC) + MS / 10; now_on(CLOCK_MONOTONIC) < end;)
        for (int i = 0; i < 2000; i++)
            __asm__ volatile("");
}

NAMED static void for_red(void) {
    spin();
}

NAMED static void for_blue(void) {
    spin();
}

NAMED static void *alternate(void *nothing) {
    heaptally_label_push("stage", "serve");
    for (;;) {
        heaptally_label_push("tenant", "red");
        for_red();
        heaptally_label_pop();
        heaptally_label_push("tenant", "blue");
        for_blue();
        heaptally_label_pop();
    }
    return nothing;
}

// Leaves its labels behind, and their room to the next thread.
static void *end_early(void *nothing) {
    heaptally_label_push("left", "behind");
    return nothing;
}

int main(int argc, __attribute__((unused)) char **argv) {
    heaptally_label_push("stage", "wait");
    pthread_join(start_named("early", end_early, NULL), NULL);
    if (argc == 1)
        start_named("alternate", alternate, NULL);
    else if (fork() == 0)
        alternate(NULL);
    pause_at("ready");
    return 0;
}
