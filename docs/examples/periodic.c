// Logs the live heap and its largest site ten times a second, until Enter is pressed.
#include <heaptally.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void log_heap(const heaptally_snapshot *snapshot, void *log) {
    const heaptally_site *largest = heaptally_snapshot_site(snapshot, 0);
    fprintf(log, "%" PRIu64 " MiB live, most from %s\n",
            heaptally_snapshot_total(snapshot, HEAPTALLY_INUSE_SPACE) >> 20,
            largest ? heaptally_site_function(largest, 0) : "nowhere");
}

void *table;

__attribute__((noinline)) static void load_table(void) {
    table = malloc(64 << 20);
}

int main(void) {
    load_table();
    heaptally_periodic *periodic = heaptally_periodic_start(100, log_heap, stdout);
    if (!periodic) {
        perror("heaptally_periodic_start");
        return 1;
    }
    getchar();
    heaptally_periodic_stop(periodic);
}
