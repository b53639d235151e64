#include "sampler/labels.h"

#include "dump/base/label_list.h"
#include "sampler/label_ring.h"
#include "sampler/os/lock.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum { MOST_LEVELS = 32 };
static const char THREAD_KEY[] = "thread";

_Static_assert(LABEL_TEXT_BYTES + sizeof THREAD_KEY + THREAD_NAME_BYTES < LEDGER_LABELS_MAX,
               "the longest list must fit the ledger");

// A recording may be reading one, so it is never freed. It goes to the next thread instead.
struct label_stack {
    struct label_state state;
    struct label_stack *next_idle;
    unsigned depth;
    struct label_extent outer[MOST_LEVELS];
};

static _Thread_local struct label_stack *stack;
static _Thread_local unsigned lost_levels; // pushes that found no level, above those that did

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static bool has_exit_key;

static struct label_stack *idle_stacks;
// Any thread may add to that list, but two that took from it at once could corrupt it (ABA).
static struct lock taker_lock;

// One store, after the text, because a signal handler may allocate at any point.
static void show(struct label_extent visible) {
    label_ring_before_change(&stack->state);
    __atomic_store(&stack->state.visible, &visible, __ATOMIC_RELEASE);
}

static void give_up_stack(void *memory) {
    struct label_stack *idle = memory;
    show((struct label_extent){0});
    stack = NULL;
    label_ring_disown();
    idle->depth = 0;
    idle->next_idle = __atomic_load_n(&idle_stacks, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&idle_stacks, &idle->next_idle, idle, true,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
    }
}

// It does not wait for the lock, whose holder may have been left behind by a fork.
static struct label_stack *take_idle_stack(void) {
    if (!lock_try(&taker_lock))
        return NULL;
    struct label_stack *idle = __atomic_load_n(&idle_stacks, __ATOMIC_ACQUIRE);
    while (idle && !__atomic_compare_exchange_n(&idle_stacks, &idle, idle->next_idle, true,
                                                __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE)) {
    }
    lock_release(&taker_lock);
    return idle;
}

static void find_stack(void) {
    struct label_stack *found = take_idle_stack();
    if (!found && (found = calloc(1, sizeof *found)))
        label_ring_list(&found->state);
    if (!found)
        return;
    label_ring_claim(&found->state);
    stack = found;
    if (pthread_setspecific(exit_key, found) != 0)
        give_up_stack(found);
}

static void create_exit_key(void) {
    has_exit_key = pthread_key_create(&exit_key, give_up_stack) == 0;
}

__attribute__((noinline, cold)) static bool create_stack(void) {
    own_allocations_begin();
    pthread_once(&key_once, create_exit_key);
    if (has_exit_key)
        find_stack();
    own_allocations_end();
    return stack != NULL;
}

static int open_level(void) {
    int error = 0;
    if (lost_levels || (stack && stack->depth == MOST_LEVELS))
        error = E2BIG;
    else if (!stack && !create_stack())
        error = ENOMEM;
    if (error)
        lost_levels++;
    else
        stack->outer[stack->depth++] = stack->state.visible;
    return error;
}

int labels_push(const char *key, const char *value) {
    int error = open_level();
    if (error)
        return error;
    if (!key || !value || !*key)
        return EINVAL;
    size_t key_size = strlen(key) + 1, value_size = strlen(value) + 1,
           end = stack->state.visible.end;
    if (key_size + value_size > LABEL_TEXT_BYTES - end)
        return E2BIG;
    memcpy(stack->state.text + end, key, key_size);
    memcpy(stack->state.text + end + key_size, value, value_size);
    show(
        (struct label_extent){stack->state.visible.start, (uint16_t)(end + key_size + value_size)});
    return 0;
}

int labels_adopt(const char *list) {
    int error = open_level();
    if (error)
        return error;
    size_t size = label_list_size(list, LEDGER_LABELS_MAX) - 1;
    uint16_t start = stack->state.visible.end;
    // Having no labels is less wrong than keeping those that were to be replaced.
    bool fits = size <= (size_t)(LABEL_TEXT_BYTES - start);
    if (fits)
        memcpy(stack->state.text + start, list, size);
    show((struct label_extent){start, (uint16_t)(fits ? start + size : start)});
    return fits ? 0 : E2BIG;
}

void labels_pop(void) {
    if (lost_levels)
        lost_levels--;
    else if (stack && stack->depth)
        show(stack->outer[--stack->depth]);
}

size_t labels_flat_size(bool with_thread_name) {
    size_t size = stack ? (size_t)(stack->state.visible.end - stack->state.visible.start) : 0;
    if (with_thread_name)
        size += sizeof THREAD_KEY + THREAD_NAME_BYTES;
    return size ? size + sizeof(uint64_t) : 0;
}

// Finds the first key after `previous` in order, and the last value that it was given.
static bool find_next(const char *previous, const char *thread_name, const char **key,
                      const char **value) {
    *key = thread_name && strcmp(THREAD_KEY, previous) > 0 ? THREAD_KEY : NULL;
    *value = thread_name;
    if (!stack)
        return *key != NULL;
    const char *end = stack->state.text + stack->state.visible.end;
    for (const char *label = stack->state.text + stack->state.visible.start; label < end;
         label = label_next(label))
        if (strcmp(label, previous) > 0 && (!*key || strcmp(label, *key) <= 0)) {
            *key = label;
            *value = label_value(label);
        }
    return *key != NULL;
}

struct label_text labels_flatten(char *buffer, const char *thread_name) {
    char *end = buffer;
    for (const char *key = "", *value; find_next(key, thread_name, &key, &value);)
        if (*value)
            end = stpcpy(stpcpy(end, key) + 1, value) + 1;
    memset(end, 0, sizeof(uint64_t));
    return (struct label_text){buffer, end == buffer ? 0 : (size_t)(end - buffer) + 1};
}
