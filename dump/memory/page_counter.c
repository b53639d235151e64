#include "dump/memory/page_counter.h"

#include <sys/mman.h>
#include <unistd.h>

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_GUARD (UINT64_C(1) << 58)

static size_t resident_in_batch(struct page_counter *counter, uint64_t page, size_t count,
                                size_t page_bytes) {
    size_t resident = 0, size = count * sizeof(uint64_t);
    if (counter->pagemap < 0) {
        // It fails for memory that has been unmapped meanwhile, which then holds nothing.
        if (mincore((void *)(page * page_bytes), count * page_bytes, counter->batch.flags) == 0)
            for (size_t i = 0; i < count; i++)
                resident += counter->batch.flags[i] & 1;
    } else if (pread(counter->pagemap, counter->batch.entries, size,
                     (off_t)(page * sizeof(uint64_t))) == (ssize_t)size) {
        for (size_t i = 0; i < count; i++)
            resident += (counter->batch.entries[i] & PAGEMAP_PRESENT) != 0;
    } else {
        counter->failed = true;
    }
    return resident;
}

uint64_t resident_between(struct page_counter *counter, uint64_t start, uint64_t end) {
    uint64_t page_bytes = sysconf(_SC_PAGESIZE), pages = 0, last = (end - 1) / page_bytes + 1;
    for (uint64_t page = start / page_bytes; page < last && !counter->failed; page += BATCH_PAGES)
        pages += resident_in_batch(
            counter, page, last - page < BATCH_PAGES ? last - page : BATCH_PAGES, page_bytes);
    return pages * page_bytes;
}

bool is_guard_page(struct page_counter *counter, uint64_t address) {
    return counter->pagemap >= 0 && resident_between(counter, address, address + 1) == 0 &&
           !counter->failed && counter->batch.entries[0] & PAGEMAP_GUARD;
}
