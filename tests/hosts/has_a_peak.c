#define HEAPTALLY_OPTIONAL
#include "heaptally.h"
#include "tests/hosts/host.h"

#include <unistd.h>

#define SITE(name)                         \
    NAMED static void *name(size_t size) { \
        return keep(malloc(size));         \
    }
SITE(lasting)
SITE(before_the_peak)
SITE(at_the_peak)
SITE(after_the_peak)

NAMED static void *growing(void *buffer, size_t size) {
    return keep(realloc(buffer, size));
}

int main(void) {
    lasting(1000000);
    free(before_the_peak(5000000));
    void *buffer = growing(growing(NULL, 3000000), 4000000);
    heaptally_label_push("phase", "load");
    void *passing[3];
    for (int i = 0; i < 3; i++)
        passing[i] = at_the_peak(2000000);
    heaptally_label_pop();
    for (int i = 0; i < 3; i++)
        free(passing[i]);
    usleep(100000);
    buffer = growing(buffer, 7000000); // 11,000,000 only if both buffers were counted
    free(buffer);
    void *later = after_the_peak(9000000);
    CHECK(heaptally_dump_peak("first.pb.gz") == 0);

    free(later);
    CHECK(heaptally_reset_peak() == 0);
    free(after_the_peak(500000));
    CHECK(heaptally_dump_peak("second.pb.gz") == 0);
}
