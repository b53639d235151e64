#include "sampler/labels.h"

#include "dump/base/label_list.h"
#include "sampler/sampler.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum { MOST_LEVELS = 32, TEXT_BYTES = 2048 };
static const char THREAD_KEY[] = "thread";

_Static_assert(TEXT_BYTES + sizeof THREAD_KEY + THREAD_NAME_BYTES < LEDGER_LABELS_MAX,
               "the longest list must fit the ledger");

// The part of the text that is in force. Adopting labels starts a new one.
struct extent {
    _Alignas(4) uint16_t start;
    uint16_t end;
};

struct label_stack {
    struct extent visible;
    unsigned depth;
    struct extent outer[MOST_LEVELS];
    char text[TEXT_BYTES]; // key, NUL, value, NUL, and so on, the innermost last
};

static _Thread_local struct label_stack *stack;
static _Thread_local unsigned lost_levels; // pushes that found no level, above those that did

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t exit_key;
static bool has_exit_key;

static void free_stack(void *memory) {
    stack = NULL;
    free(memory);
}

static void create_exit_key(void) {
    has_exit_key = pthread_key_create(&exit_key, free_stack) == 0;
}

__attribute__((noinline, cold)) static bool create_stack(void) {
    sampler_pause();
    pthread_once(&key_once, create_exit_key);
    struct label_stack *made = has_exit_key ? calloc(1, sizeof *made) : NULL;
    if (made && pthread_setspecific(exit_key, made) == 0)
        stack = made;
    else
        free(made);
    sampler_resume();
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
        stack->outer[stack->depth++] = stack->visible;
    return error;
}

// One store, after the text, because a signal handler may allocate at any point.
static void show(struct extent visible) {
    __atomic_store(&stack->visible, &visible, __ATOMIC_RELEASE);
}

int labels_push(const char *key, const char *value) {
    int error = open_level();
    if (error)
        return error;
    if (!key || !value || !*key)
        return EINVAL;
    size_t key_size = strlen(key) + 1, value_size = strlen(value) + 1, end = stack->visible.end;
    if (key_size + value_size > TEXT_BYTES - end)
        return E2BIG;
    memcpy(stack->text + end, key, key_size);
    memcpy(stack->text + end + key_size, value, value_size);
    show((struct extent){stack->visible.start, (uint16_t)(end + key_size + value_size)});
    return 0;
}

int labels_adopt(const char *list) {
    int error = open_level();
    if (error)
        return error;
    size_t size = label_list_size(list, LEDGER_LABELS_MAX) - 1;
    uint16_t start = stack->visible.end;
    // Having no labels is less wrong than keeping those that were to be replaced.
    bool fits = size <= (size_t)(TEXT_BYTES - start);
    if (fits)
        memcpy(stack->text + start, list, size);
    show((struct extent){start, (uint16_t)(fits ? start + size : start)});
    return fits ? 0 : E2BIG;
}

void labels_pop(void) {
    if (lost_levels)
        lost_levels--;
    else if (stack && stack->depth)
        show(stack->outer[--stack->depth]);
}

size_t labels_flat_size(bool with_thread_name) {
    size_t size = stack ? (size_t)(stack->visible.end - stack->visible.start) : 0;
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
    const char *end = stack->text + stack->visible.end;
    for (const char *label = stack->text + stack->visible.start; label < end;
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
