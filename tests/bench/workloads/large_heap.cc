// usage: large_heap objects=N
// Holds N nodes of a std::map, and loses a few objects, so that a scan needs its later passes. It
// then looks up and replaces entries until it is killed. SIGUSR1 makes it print its count so far.
#include "tests/bench/workloads/workload.h"

#include <csignal>
#include <map>
#include <vector>

std::map<uint64_t, uint64_t> g_table;
static volatile sig_atomic_t is_asked;

int main(int, char **argv) {
    auto count = (uint64_t)argument(argv, "objects", 1000000);
    // Keys come in runs, so that building is quick and yet neighbours in the tree lie far apart.
    const uint64_t runs = 1024;
    for (uint64_t i = 0; i < count; i++)
        g_table[i % runs * (count / runs + 1) + i / runs] = i;
    for (int i = 0; i < 64; i++) {
        void *volatile lost = malloc(1 << 18);
        (void)lost;
    }
    signal(SIGUSR1, [](int) { is_asked = 1; });
    is_asked = 1;
    for (uint64_t steps = 0, random = 1;; steps++) {
        if (is_asked) {
            is_asked = 0;
            printf("%lu %.0f\n", steps, now_ns());
            fflush(stdout);
        }
        random = next_random(random);
        auto entry = g_table.lower_bound((random >> 32) % count);
        if (entry != g_table.end() && steps % 16 == 0) {
            uint64_t key = entry->first;
            g_table.erase(entry);
            g_table[key] = steps;
        }
    }
}
