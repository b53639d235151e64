// Counts a process's resident pages, a few at a time, so that the kernel holds the process's
// address-space lock for only microseconds. Nothing here allocates; all of it may change errno.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { BATCH_PAGES = 512 };

// mincore is for a process that cannot open its own pagemap, as after it has dropped privileges. It
// serves only this process, and a seccomp filter (systemd's usual one, say) may kill its caller.
struct page_counter {
    int pagemap; // a descriptor of /proc/PID/pagemap, or -1 to use mincore
    bool failed;
    union {
        unsigned char flags[BATCH_PAGES];
        uint64_t entries[BATCH_PAGES];
    } batch; // which makes it too large for the stack of a program's thread
};

// The resident bytes in the pages from the one that holds `start` to the one that holds `end - 1`.
uint64_t resident_between(struct page_counter *counter, uint64_t start, uint64_t end);

// Whether a page of a mapping has been made a guard with MADV_GUARD_INSTALL. mincore cannot tell.
bool is_guard_page(struct page_counter *counter, uint64_t address);
