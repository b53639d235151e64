#include "sampler/os/lock.h"

#include "sampler/os/arch.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// An owner that is running lets go within the spins. Nobody wakes a waiter, so its naps are short.
enum { SPINS = 200, FIRST_NAP_NS = 20000, LONGEST_NAP_NS = 2000000 };

// Counted in naps, so that time in which the whole process stood still does not count.
enum { NAPS_UNTIL_STUCK = 500 };
#define STUCK_BIT 1U // releasing the lock clears it

static bool all_broken;

void lock_break_all(void) {
    all_broken = true;
}

static void pass_turn(uint32_t *word, uint32_t value, unsigned turn, struct timespec *nap) {
    arch_spin_hint();
    // A nap and not a yield, which would never let an owner of lower priority run.
    if (turn % SPINS == 0) {
        syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value | LOCK_BIT, nap);
        if (nap->tv_nsec < LONGEST_NAP_NS)
            nap->tv_nsec *= 2;
    }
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
        pass_turn(word, value, turn, &nap);
    }
}

bool lock_is_stuck(struct lock *lock) {
    struct timespec nap = {.tv_nsec = FIRST_NAP_NS};
    uint32_t value;
    for (unsigned turn = 1; (value = __atomic_load_n(&lock->word, __ATOMIC_RELAXED)) == LOCK_BIT;
         turn++) {
        if (turn < SPINS * NAPS_UNTIL_STUCK)
            pass_turn(&lock->word, value, turn, &nap);
        else
            __atomic_compare_exchange_n(&lock->word, &value, LOCK_BIT | STUCK_BIT, false,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    }
    return value & STUCK_BIT;
}
