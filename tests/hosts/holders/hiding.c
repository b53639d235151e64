// usage: hiding CASE. Each case loses or keeps memory in a way that a plain scan would get wrong.
// It is built at -O0, and the sizes tell its objects apart.
#include "tests/hosts/host.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { STACK_BYTES = 1 << 16 };

// NOLINTBEGIN(bugprone-reserved-identifier)
__attribute__((weak)) void __lsan_ignore_object(const void *pointer);
__attribute__((weak)) void __lsan_disable(void);
__attribute__((weak)) void __lsan_enable(void);
__attribute__((weak)) void __lsan_register_root_region(const void *start, size_t size);
__attribute__((weak)) void __lsan_unregister_root_region(const void *start, size_t size);

const char *__lsan_default_suppressions(void) {
    return "# the program's own\nleak:^known_upstream$\n";
}
// NOLINTEND(bugprone-reserved-identifier)

static void *volatile kept[64];

// Leaves the pointer all over the part of the stack that is dead once it returns.
static void lose(size_t size) {
    void *copies[100], *block = malloc(size);
    for (size_t i = 0; i < 50; i++)
        copies[i] = block;
    keep(copies);
}

static void **with_child(size_t size, size_t child_size) {
    void **parent = calloc(1, size);
    *parent = malloc(child_size);
    return parent;
}

static void *lose_many(void *argument) {
    for (int i = 0; i < 100; i++)
        lose(44);
    return argument;
}

static void ended_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, lose_many, malloc(45));
    pthread_join(thread, NULL);
    for (int i = 0; i < 64; i++)
        kept[i] = malloc(4096);
}

static pid_t detached_id;

static void *note_id(void *argument) {
    __atomic_store_n(&detached_id, gettid(), __ATOMIC_RELEASE);
    return argument;
}

static void detached_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, note_id, malloc(46));
    pthread_detach(thread);
    while (!__atomic_load_n(&detached_id, __ATOMIC_ACQUIRE) ||
           tgkill(getpid(), detached_id, 0) == 0)
        usleep(1000);
}

static void dangling(void) {
    free(kept[0] = malloc(40));
    lose(40);
}

static void end_pointers(void) {
    char *full = kept[0] = malloc(3072);
    kept[1] = full + 3072;
    lose(3072);
    char *lost = malloc(50);
    kept[2] = lost + 50;
}

static void shrunk(void) {
    void **block = malloc(120);
    block[14] = malloc(51);
    kept[0] = realloc(block, 112);
}

static ucontext_t home, fiber;

static void end_on_fiber(int a, int b, int c, int d, int e) {
    CHECK(a + b + c + d + e == 15);
    void *own = malloc(222);
    lose(999);
    exit(!own);
}

static void enter_fiber(void *stack) {
    void *below = malloc(444);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    makecontext(&fiber, (void (*)(void))end_on_fiber, 5, 1, 2, 3, 4, 5);
    lose(888);
    swapcontext(&home, &fiber);
    free(below);
}

static void fiber_in_heap(void) {
    enter_fiber(malloc(STACK_BYTES));
}

static void fiber_in_global(void) {
    static char stack[STACK_BYTES];
    enter_fiber(stack);
}

static void fiber_in_frame(void) {
    char stack[STACK_BYTES];
    enter_fiber(stack);
}

static void end_in_handler(int number) {
    lose(999);
    _exit(!number);
}

static void raise_with_a_local(void) {
    void *below = malloc(444);
    raise(SIGUSR1);
    free(below);
}

static void handler_in_frame(void) {
    char stack[STACK_BYTES];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = end_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    raise_with_a_local();
}

static void with_the_kernel(void) {
    timer_t timer;
    sigaltstack(&(stack_t){.ss_sp = malloc(STACK_BYTES + 1), .ss_size = STACK_BYTES}, NULL);
    sigaltstack(&(stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES}, NULL);
    struct sigevent event = {
        .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM, .sigev_value.sival_ptr = malloc(52)};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
}

static void known_upstream(void) {
    with_child(60, 61);
}

static void on_purpose(void) {
    __lsan_ignore_object(with_child(62, 63));
    __lsan_ignore_object(with_child(64, 65) + 3);
    __lsan_ignore_object(&home);
    void *freed = malloc(66);
    __lsan_ignore_object(freed);
    free(freed);
    lose(66);

    __lsan_disable();
    __lsan_disable();
    __lsan_enable();
    void **unchecked = malloc(67);
    __lsan_enable();
    *unchecked = malloc(68);
    lose(69);

    __lsan_register_root_region(with_child(70, 71), 70);
    void *region = with_child(72, 73);
    __lsan_register_root_region(region, 72);
    __lsan_unregister_root_region(region, 72);
    known_upstream();
}

static void no_interface(void) {
    CHECK(!__lsan_ignore_object && !__lsan_disable && !__lsan_register_root_region);
}

static void traces(void) {
    if (fork() == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) != 0);
    int status;
    wait(&status);
    exit(WEXITSTATUS(status) ? 3 : 0);
}

int main(int argc, char **argv) {
#define CASE(name) \
    { #name, name }
    static const struct {
        const char *name;
        void (*run)(void);
    } CASES[] = {
        CASE(ended_thread),    CASE(dangling),        CASE(end_pointers),   CASE(shrunk),
        CASE(fiber_in_heap),   CASE(fiber_in_global), CASE(fiber_in_frame), CASE(handler_in_frame),
        CASE(with_the_kernel), CASE(on_purpose),      CASE(no_interface),   CASE(traces),
        CASE(detached_thread),
    };
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++)
        if (argc == 2 && strcmp(argv[1], CASES[i].name) == 0)
            return CASES[i].run(), 0;
    return 9;
}
