// A job in two phases, which has freed everything by the time that it ends.
#include <heaptally.h>

#include <stdlib.h>

void *volatile buffer;

__attribute__((noinline)) static void sort_input(void) {
    buffer = malloc(80 << 20);
    free(buffer);
    buffer = NULL;
}

__attribute__((noinline)) static void write_output(void) {
    buffer = malloc(24 << 20);
    free(buffer);
    buffer = NULL;
}

int main(void) {
    sort_input();
    heaptally_dump_peak("sorting.pb.gz");
    heaptally_reset_peak();
    write_output();
    heaptally_dump_peak("writing.pb.gz");
}
