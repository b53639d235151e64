// Makes a long series of calls twice: with our code, and then from the same state with jemalloc's.
// The result and the thread's whole state must be the same each time.
#include "alloc/jemalloc/cache_proof.h"

#include "alloc/jemalloc/calls.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// From cache_trial.S. Each returns NULL if it leaves the call to jemalloc.
__attribute__((weak)) void *try_take(size_t size, size_t cache_base);
__attribute__((weak)) void *try_put(void *object, size_t cache_base);

enum { CALL_COUNT = 100000, SLOT_COUNT = 3000, SIZE_BITS = 16, MOST_STATE_BYTES = 16384 };

struct trial {
    const struct thread_state *state;
    char before[MOST_STATE_BYTES], after_ours[MOST_STATE_BYTES];
    size_t taken_count, put_count;
};

static void save_state(const struct trial *trial, char *copy) {
    memcpy(copy, trial->state->start, trial->state->size_bytes);
}

static void undo_call(const struct trial *trial) {
    memcpy(trial->state->start, trial->before, trial->state->size_bytes);
}

static bool state_is(const struct trial *trial, const char *copy) {
    return memcmp(trial->state->start, copy, trial->state->size_bytes) == 0;
}

static bool allocates_alike(struct trial *trial, size_t size, void **object) {
    save_state(trial, trial->before);
    void *ours = try_take(size, trial->state->cache_base);
    save_state(trial, trial->after_ours);
    undo_call(trial);
    bool was_untouched = state_is(trial, trial->after_ours);
    // NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): a size of 0 is tried on purpose
    *object = malloc(size);
    trial->taken_count += ours != NULL;
    return ours ? ours == *object && state_is(trial, trial->after_ours) : was_untouched;
}

// The bins' stacks lie outside the state. Taking the object again shows that it was stored there.
static bool frees_alike(struct trial *trial, void *object, size_t size) {
    save_state(trial, trial->before);
    bool was_put = try_put(object, trial->state->cache_base) != NULL;
    save_state(trial, trial->after_ours);
    void *top = was_put ? try_take(size, trial->state->cache_base) : NULL;
    bool is_on_top = !top || top == object;
    undo_call(trial);
    bool was_untouched = state_is(trial, trial->after_ours);
    free(object);
    trial->put_count += top != NULL;
    return was_put ? is_on_top && state_is(trial, trial->after_ours) : was_untouched;
}

// All the slots are filled and then emptied, again and again, so that the bins run empty and full.
static bool acts_alike(const struct thread_state *state) {
    static struct trial trial;
    static struct slot {
        void *object;
        size_t size;
    } slots[SLOT_COUNT];
    trial.state = state;
    if (!frees_alike(&trial, NULL, 0))
        return false;
    for (size_t call = 0; call < CALL_COUNT; call++) {
        struct slot *slot = &slots[call % SLOT_COUNT];
        bool is_filling = call / SLOT_COUNT % 2 == 0;
        if (is_filling)
            slot->size = call * 2654435761U / SIZE_BITS % ((size_t)2 << call % SIZE_BITS);
        if (is_filling ? !allocates_alike(&trial, slot->size, &slot->object)
                       : !frees_alike(&trial, slot->object, slot->size))
            return false;
    }
    // Code that always missed would prove nothing.
    return trial.taken_count > CALL_COUNT / 10 && trial.put_count > CALL_COUNT / 10;
}

// A jemalloc that was built with this option has a test in its fast path which ours lacks, and
// which does nothing until the option is set.
static bool can_detect_use_after_free(void) {
    return je_mallctl("opt.lg_san_uaf_align", NULL, NULL, NULL, 0) == 0;
}

// With the wrong offsets our code can crash, so a child tries it.
bool cache_is_proved(const struct thread_state *state) {
    if (!try_take || state->size_bytes > MOST_STATE_BYTES || can_detect_use_after_free())
        return false;
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        _exit(acts_alike(state) ? 0 : 1);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}
