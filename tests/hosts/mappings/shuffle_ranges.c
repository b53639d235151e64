// shuffle_ranges SEED: maps, unmaps in part, remaps and maps over pages at random, and pauses after
// each round. All of them are of one file, whose name marks them in /proc/PID/maps.
#include "tests/hosts/hazard.h"

#include <stdint.h>

enum { ROUNDS = 12, STEPS = 250, MOST_PAGES = 24, MOST_AREAS = 4096, FILE_PAGES = 1 << 16 };
enum { ACCESS = PROT_READ | PROT_WRITE };

static int file;
static size_t page_bytes;

struct range {
    char *start;
    size_t bytes;
};

static size_t below(size_t limit) {
    return (size_t)random() % limit;
}

// Sizes need not be whole pages.
static size_t any_size(void) {
    return (1 + below(MOST_PAGES)) * page_bytes - below(2) * below(page_bytes);
}

// Some pages of ours in a row, or none. If `may_span`, they can lie in several of the kernel's
// areas.
static struct range any_range(bool may_span) {
    static struct range areas[MOST_AREAS];
    size_t count = 0;
    FILE *maps = fopen("/proc/self/maps", "re");
    for (char line[512], *rest; count < MOST_AREAS && fgets(line, sizeof line, maps);) {
        if (!strstr(line, "shuffled"))
            continue;
        char *start = (char *)strtoull(line, &rest, 16);
        size_t bytes = (char *)strtoull(rest + 1, NULL, 16) - start;
        if (may_span && count && areas[count - 1].start + areas[count - 1].bytes == start)
            areas[count - 1].bytes += bytes;
        else
            areas[count++] = (struct range){start, bytes};
    }
    fclose(maps);
    if (!count)
        return (struct range){0};
    struct range area = areas[below(count)];
    size_t pages = area.bytes / page_bytes, first = below(pages), left = pages - first;
    return (struct range){area.start + first * page_bytes,
                          (1 + below(left < MOST_PAGES ? left : MOST_PAGES)) * page_bytes};
}

static void map_at(char *start, size_t bytes) {
    off_t offset = (off_t)(below(FILE_PAGES / 2) * page_bytes);
    start = mmap(start, bytes, ACCESS, MAP_SHARED | (start ? MAP_FIXED : 0), file, offset);
    CHECK(start != MAP_FAILED);
    start[below(bytes)] = 1;
}

static void move_onto_another(struct range range) {
    struct range target = any_range(true);
    bool overlaps =
        target.start < range.start + range.bytes && range.start < target.start + target.bytes;
    void *moved =
        mremap(range.start, range.bytes, target.bytes, MREMAP_MAYMOVE | MREMAP_FIXED, target.start);
    CHECK(moved == (overlaps ? MAP_FAILED : target.start));
}

NAMED static void take_step(void) {
    size_t choice = below(9);
    struct range range = any_range(choice < 6);
    if (choice < 2 || !range.bytes)
        map_at(NULL, any_size());
    else if (choice < 4)
        CHECK(munmap(range.start, range.bytes - below(page_bytes)) == 0);
    else if (choice == 4)
        map_at(range.start, range.bytes);
    else if (choice == 5)
        CHECK(munmap(range.start + 1, range.bytes) == -1 && errno == EINVAL);
    else if (choice < 8) // where it may not move, it often fails
        mremap(range.start, range.bytes, any_size(), choice == 6 ? MREMAP_MAYMOVE : 0);
    else
        move_onto_another(range);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    srandom(strtoul(argv[1], NULL, 10));
    page_bytes = sysconf(_SC_PAGESIZE);
    file = memfd_create("shuffled", 0);
    CHECK(file >= 0 && ftruncate(file, (off_t)(FILE_PAGES * page_bytes)) == 0);
    for (int round = 0; round < ROUNDS; round++) {
        for (int step = 0; step < STEPS; step++)
            take_step();
        pause_at("round");
    }
}
