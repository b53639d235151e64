#include "sampler/capture.h"

#include "sampler/labels.h"
#include "sampler/python/interpreter.h"
#include "sampler/sampler.h"
#include "sampler/unwind/unwind.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static unsigned depth;
static bool labels_thread_names;
static _Thread_local struct stack_window readable_stack;

void capture_init(const struct settings *settings) {
    thread_stack_init();
    depth = (unsigned)settings->depth;
    labels_thread_names = settings->thread_names;
    if (settings->python)
        python_enable();
}

static size_t words_for(size_t bytes) {
    return ledger_round_up(bytes) / sizeof(uint64_t);
}

static size_t stack_words(void) {
    return words_for(STACK_UNITS(depth) * sizeof(uint16_t));
}

size_t capture_room_words(void) {
    return stack_words() + words_for(labels_flat_size(labels_thread_names));
}

void capture(const struct registers *caller, uint64_t *room, struct origin *origin) {
    origin->stack = unwind(caller, &readable_stack, (uint16_t *)room, depth);
    origin->labels = (struct label_text){0};
    if (labels_flat_size(labels_thread_names)) {
        char name[THREAD_NAME_BYTES];
        bool is_named = labels_thread_names && syscall(SYS_prctl, PR_GET_NAME, name) == 0;
        origin->labels = labels_flatten((char *)(room + stack_words()), is_named ? name : NULL);
    }
}
