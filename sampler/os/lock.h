// The writers' locks. They guard short steps, so a waiter spins and then naps, and unlocking is one
// store. They never allocate and are no cancellation points; waiting may change errno.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct lock {
    uint32_t word;
};

#define LOCK_BIT 0x80000000U

// Waits for the lock bit of `word`, takes it, and returns the other bits.
uint32_t lock_wait(uint32_t *word);

// Lets the one thread of a forked child through locks whose owners were left in the parent.
void lock_break_all(void);

// A word can be its own lock, when its value leaves the top bit free.
static inline uint32_t lock_word(uint32_t *word) {
    uint32_t value = __atomic_load_n(word, __ATOMIC_RELAXED) & ~LOCK_BIT;
    bool taken = __atomic_compare_exchange_n(word, &value, value | LOCK_BIT, false,
                                             __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
    return taken ? value : lock_wait(word);
}

static inline void unlock_word(uint32_t *word, uint32_t value) {
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
}

static inline bool lock_try(struct lock *lock) {
    return !__atomic_exchange_n(&lock->word, LOCK_BIT, __ATOMIC_ACQUIRE);
}

static inline void lock_take(struct lock *lock) {
    if (!lock_try(lock))
        lock_wait(&lock->word);
}

static inline void lock_release(struct lock *lock) {
    unlock_word(&lock->word, 0);
}

// Waits until the lock is free, and does not take it. True if it has stayed held for about a
// second. Asking again is then quick, for as long as that owner keeps it.
bool lock_is_stuck(struct lock *lock);
