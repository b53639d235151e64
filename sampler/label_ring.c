#include "sampler/label_ring.h"

#include "sampler/ledger/ledger.h"
#include "sampler/os/pages.h"

#include <pthread.h>
#include <string.h>

// 32 MiB in all. A thread that finds none loses the labels of its shortest scopes.
enum { MOST_RINGS = 256 };

struct label_registry label_registry;

static unsigned ring_count;
static _Thread_local struct label_state *own_state;

// The kernel makes the id of a thread's clock from that of the thread. Unlike gettid, this needs no
// system call that a sandbox might forbid.
static uint32_t own_thread_id(void) {
    clockid_t clock = -1;
    pthread_getcpuclockid(pthread_self(), &clock);
    return ~(uint32_t)clock >> 3;
}

void label_ring_list(struct label_state *state) {
    state->older = SHARED(label_registry.newest);
    while (!__atomic_compare_exchange_n(&label_registry.newest, &state->older, (uintptr_t)state,
                                        true, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
    }
}

void label_ring_claim(struct label_state *state) {
    own_state = state;
    SHARE(state->previous_thread, state->thread);
    SHARE(state->thread, own_thread_id());
    __atomic_fetch_add(&label_registry.claims, 1, __ATOMIC_RELEASE);
}

void label_ring_disown(void) {
    own_state = NULL;
}

static void open_ring(struct label_state *state) {
    if (SHARED(ring_count) >= MOST_RINGS)
        return;
    SHARE(state->written_bytes, 0);
    SHARE(state->ring, (uintptr_t)pages_map(LABEL_RING_BYTES));
    __atomic_fetch_add(&ring_count, state->ring != 0, __ATOMIC_RELAXED);
}

static void close_ring(struct label_state *state) {
    void *ring = (void *)state->ring;
    if (!ring)
        return;
    SHARE(state->ring, 0);
    pages_unmap(ring, LABEL_RING_BYTES);
    __atomic_fetch_sub(&ring_count, 1, __ATOMIC_RELAXED);
}

static uint64_t copy_to_ring(char *ring, uint64_t position, const void *bytes, size_t size) {
    size_t offset = position % LABEL_RING_BYTES, room = LABEL_RING_BYTES - offset;
    memcpy(ring + offset, bytes, size < room ? size : room);
    if (size > room)
        memcpy(ring, (const char *)bytes + room, size - room);
    return position + size;
}

static void add_entry(struct label_state *state, uint64_t now_ns) {
    char *ring = (char *)state->ring;
    struct label_extent visible = state->visible;
    struct label_ring_entry entry = {.from_ns = state->changed_ns,
                                     .until_ns = now_ns,
                                     .thread = state->thread,
                                     .text_bytes = visible.end - visible.start};
    uint64_t position =
        copy_to_ring(ring, state->written_bytes, state->text + visible.start, entry.text_bytes);
    SHARE(state->written_bytes, copy_to_ring(ring, position, &entry, sizeof entry));
}

void label_ring_save(struct label_state *state) {
    int saved_errno = errno;
    uint64_t lease_end_ns = SHARED(label_registry.lease_end_ns), now_ns = clock_ns(CLOCK_REALTIME);
    if (now_ns < lease_end_ns) {
        if (!state->ring)
            open_ring(state);
        if (state->ring)
            add_entry(state, now_ns);
        SHARE(state->changed_ns, now_ns);
    } else { // the recorder has finished, or was killed
        __atomic_compare_exchange_n(&label_registry.lease_end_ns, &lease_end_ns, 0, false,
                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
        close_ring(state);
    }
    errno = saved_errno;
    __atomic_thread_fence(__ATOMIC_RELEASE); // readers must see changed_ns before the change
}

static bool publish_registry(__attribute__((unused)) const struct settings *settings) {
    ledger_publish_address(LEDGER_ADDRESS_LABEL_RINGS, &label_registry);
    return true;
}

static void has_no_locks(void) {}

// The one thread has a new id, and the ids of the others may be given out again.
static void restart_in_child(__attribute__((unused)) uint64_t fork_number) {
    for (struct label_state *state = (struct label_state *)label_registry.newest; state;
         state = (struct label_state *)state->older)
        state->thread = state->previous_thread = 0;
    if (own_state)
        label_ring_claim(own_state);
}

const struct sampler_client LABEL_RING_CLIENT = {
    .start = publish_registry,
    .lock = has_no_locks,
    .unlock = has_no_locks,
    .restart_in_child = restart_in_child,
};
