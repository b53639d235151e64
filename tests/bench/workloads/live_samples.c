// live_samples samples=N [iterations=N]: times frees while N samples are live. Start it at rate 0.
// The heap is the same whatever N is: only the number of its objects that were sampled differs.
#include "workload.h"

enum { HELD = 100000, FREED = 100000, PASSES = 10, USUAL_RATE = 512 * 1024 };

static void *held[HELD], *freed[FREED];

static size_t size_of(long index) {
    return 8 + index * 37 % 257;
}

static void hold(long samples) {
    for (long i = 0; i < HELD; i++) {
        CHECK(heaptally_set_rate(i % (HELD / samples) == 0) == 0);
        held[i] = keep(malloc(size_of(i)));
    }
    CHECK(heaptally_set_rate(USUAL_RATE) == 0);
}

NAMED static void slots(struct worker *worker, long iterations) {
    churn_slots(worker, iterations, 264);
}

// Far more addresses than the slots have, so that a lookup's cache misses show.
static double time_frees_ns(void) {
    double total_ns = 0;
    for (int pass = 0; pass <= PASSES; pass++) {
        for (long i = 0; i < FREED; i++)
            freed[i] = keep(malloc(size_of(i)));
        double started_ns = now_ns();
        for (long i = 0; i < FREED; i++)
            free(freed[i]);
        total_ns += pass ? now_ns() - started_ns : 0; // the first pass warms up
    }
    return total_ns / (PASSES * FREED);
}

int main(int argc, char **argv) {
    (void)argc;
    long samples = argument(argv, "samples", 1000);
    report("samples", (double)samples); // stdout gets its buffer while nothing is sampled
    hold(samples);
    time_loop(argv, slots);
    report("free_ns", time_frees_ns());
    heaptally_snapshot *snapshot = heaptally_snapshot_take();
    CHECK(snapshot &&
          heaptally_snapshot_total(snapshot, HEAPTALLY_INUSE_OBJECTS) == (size_t)samples);
}
