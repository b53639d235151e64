// Checks the snapshot calls from the inside. Run it at rate 1.
#include "heaptally.h"
#include "tests/hosts/host.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

NAMED static void *big_site(void) {
    return keep(malloc(1000000));
}

NAMED static void small_site(void) {
    HEAPTALLY_LABEL_SCOPE("tenant", "acme");
    keep(malloc(500000));
}

static void check_sites(const heaptally_snapshot *snapshot) {
    const heaptally_site *big = heaptally_snapshot_site(snapshot, 0);
    CHECK(strcmp(heaptally_site_function(big, 0), "big_site") == 0);
    CHECK(strcmp(heaptally_site_function(big, 1), "main") == 0);
    CHECK(heaptally_site_address(big, 0) - (uintptr_t)big_site < 64);
    CHECK(heaptally_site_value(big, HEAPTALLY_ALLOC_OBJECTS) == 3);
    CHECK(heaptally_site_value(big, HEAPTALLY_ALLOC_SPACE) == 3000000);
    CHECK(heaptally_site_value(big, HEAPTALLY_INUSE_OBJECTS) == 2);
    CHECK(heaptally_site_value(big, HEAPTALLY_INUSE_SPACE) == 2000000);
    CHECK(!heaptally_site_label(big, "tenant") && errno == ENOENT);
    CHECK(!heaptally_site_function(big, heaptally_site_depth(big)) && errno == EINVAL);
    CHECK(strcmp(heaptally_site_label(heaptally_snapshot_site(snapshot, 1), "tenant"), "acme") ==
          0);

    uint64_t sum = 0;
    size_t count = heaptally_snapshot_site_count(snapshot);
    for (size_t i = 0; i < count; i++)
        sum += heaptally_site_value(heaptally_snapshot_site(snapshot, i), HEAPTALLY_INUSE_SPACE);
    CHECK(sum == heaptally_snapshot_total(snapshot, HEAPTALLY_INUSE_SPACE));
    CHECK(!heaptally_snapshot_site(snapshot, count) && errno == EINVAL);
    for (size_t frame = 0; frame < heaptally_site_depth(big); frame++)
        printf("%s\n", heaptally_site_function(big, frame));
}

int main(void) {
    void *last = NULL;
    for (volatile int i = 0; i < 3; i++)
        last = big_site();
    free(last);
    small_site();
    heaptally_snapshot *snapshot = heaptally_snapshot_take();
    if (!snapshot) {
        CHECK(errno == ENOSYS && heaptally_dump("never") == -1 && errno == ENOSYS);
        CHECK(heaptally_rate() == 0 && !heaptally_periodic_start(1, NULL, NULL));
        heaptally_periodic_stop(NULL);
        heaptally_snapshot_free(NULL);
        puts("no profiler");
        return 0;
    }
    void *bytes;
    size_t size;
    CHECK(heaptally_snapshot_encode(snapshot, &bytes, &size) == 0);
    CHECK(heaptally_dump("dumped.pb.gz") == 0);
    heaptally_snapshot *second = heaptally_snapshot_take();
    for (int type = HEAPTALLY_ALLOC_OBJECTS; type <= HEAPTALLY_INUSE_SPACE; type++)
        CHECK(heaptally_snapshot_total(second, type) == heaptally_snapshot_total(snapshot, type));
    heaptally_snapshot_free(second);

    big_site();
    check_sites(snapshot);
    CHECK(heaptally_snapshot_write(snapshot, "written.pb.gz") == 0);
    CHECK(heaptally_snapshot_write(snapshot, "missing/file") == -1 && errno == ENOENT);
    CHECK(mkfifo("pipe", 0600) == 0 && heaptally_dump("pipe") == -1 && errno == EINVAL);
    FILE *file = fopen("encoded.pb.gz", "w");
    CHECK(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
    free(bytes);
    heaptally_snapshot_free(snapshot);
}
