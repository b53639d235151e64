#include "sampler/os/lock.h"

#include "sampler/os/arch.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// An owner that is running lets go within the spins. Nobody wakes a waiter, so its naps are short.
enum { SPINS = 200, FIRST_NAP_NS = 20000, LONGEST_NAP_NS = 2000000 };

static bool all_broken;

void lock_break_all(void) {
    all_broken = true;
}

uint32_t lock_wait(uint32_t *word) {
    struct timespec nap = {.tv_nsec = FIRST_NAP_NS};
    for (unsigned turn = 1;; turn++) {
        uint32_t value = __atomic_load_n(word, __ATOMIC_RELAXED);
        if (all_broken)
            return value & ~LOCK_BIT;
        if (!(value & LOCK_BIT) &&
            __atomic_compare_exchange_n(word, &value, value | LOCK_BIT, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED))
            return value;
        arch_spin_hint();
        // A nap and not a yield, which would never let an owner of lower priority run.
        if (turn % SPINS == 0) {
            syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value | LOCK_BIT, &nap);
            if (nap.tv_nsec < LONGEST_NAP_NS)
                nap.tv_nsec *= 2;
        }
    }
}
