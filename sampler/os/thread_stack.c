#include "sampler/os/thread_stack.h"

#include "dump/base/units.h"
#include "sampler/os/pages.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// The kernel maps nothing else within the limit on the first thread's stack, nor within this much.
#define RESERVED_FOR_STACK (128 * MIB)

// glibc's record of a thread is longer than this on every processor, and has the stack within it.
enum { SEARCHED_WORDS = 224 };

extern void *__libc_stack_end;

static struct stack_window first_stack;
static size_t
    size_word; // where a thread's record has its stack's size, after its start; 0 if unknown

// The record is private. But in the first thread's, the stack's start is 0 and its size is `end`,
// and any other thread has its record at the top of its stack.
static bool describes_stack(uintptr_t record, uintptr_t start, uintptr_t size, uintptr_t end) {
    enum { LONGEST_RECORD = 2 * SMALLEST_PAGE, SMALLEST_STACK = 4 * SMALLEST_PAGE };
    return start ? size >= SMALLEST_STACK && size < start && start + size - record < LONGEST_RECORD
                 : size == end;
}

void thread_stack_init(void) {
    uintptr_t end = (uintptr_t)__libc_stack_end;
    struct rlimit limit;
    if (syscall(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit) != 0)
        return;
    uintptr_t size = limit.rlim_cur < end ? limit.rlim_cur : RESERVED_FOR_STACK;
    first_stack = (struct stack_window){end - size, (end | (SMALLEST_PAGE - 1)) + 1};

    const uintptr_t *record = (const uintptr_t *)pthread_self();
    for (size_t word = 1; word < SEARCHED_WORDS && !size_word; word++)
        if (describes_stack((uintptr_t)record, record[word - 1], record[word], end))
            size_word = word;
}

struct stack_window thread_stack(void) {
    const uintptr_t *record = (const uintptr_t *)pthread_self();
    if (!size_word)
        return (struct stack_window){0};
    uintptr_t start = record[size_word - 1];
    if (!start)
        return first_stack;
    bool holds_record = (uintptr_t)record - start < record[size_word];
    return (struct stack_window){start, holds_record ? (uintptr_t)record : start};
}
