// Does all at once what an attach could break, and checks every result, until its input ends.
//
// usage: busy PLUGIN [quiet|spinning|lenient]
// A quiet one has 16 threads that wait. A spinning one has none that ever does, and ends on
// SIGTERM. A lenient one lets epoll_wait fail with EINTR.
#include "tests/hosts/hazard.h"

#include <dlfcn.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <time.h>

static atomic_bool is_over;
static bool is_lenient;
static const char *plugin_path;
static _Atomic pthread_t receiver; // of SIGUSR1
static _Thread_local volatile sig_atomic_t signals_taken;

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// It takes a while, so that a stop often finds a thread in here, with malloc's start beneath.
static void on_signal(int number) {
    (void)number;
    for (volatile int i = 0; i < 20000; i++) {
    }
    signals_taken++;
}

static void end_spinning(int number) {
    is_over = number;
}

static void let_timer_in(void) {
    sigset_t timer;
    sigemptyset(&timer);
    sigaddset(&timer, SIGALRM);
    CHECK(pthread_sigmask(SIG_UNBLOCK, &timer, NULL) == 0);
}

NAMED static void *allocate(void *has_own_signal_stack) {
    static _Thread_local char signal_stack[1 << 16];
    if (has_own_signal_stack)
        CHECK(sigaltstack(&(stack_t){signal_stack, 0, sizeof signal_stack}, NULL) == 0);
    let_timer_in();
    unsigned char *blocks[64] = {0};
    for (unsigned i = 0; !is_over; i++) {
        unsigned char **block = &blocks[i % 64], mark = (unsigned char)(i % 64);
        size_t size = 1 + i * 37 % (i % 101 ? 200 : 100000);
        CHECK(!*block || **block == mark);
        if (i % 5 == 0) {
            *block = realloc(*block, size);
        } else {
            free(*block);
            *block = i % 7 ? malloc(size) : i % 3 ? calloc(1, size) : aligned_alloc(64, size);
        }
        CHECK(*block);
        **block = mark;
    }
    return NULL;
}

// Keeps values in the flags, the red zone, errno and registers of each kind, which a call would
// not.
static void *check_registers(void *unused) {
    while (!is_over) {
        uint64_t damage;
        errno = EDOM;
        __asm__ volatile("mov $0x1234567, %%eax\n"
                         ".irp r, rdx, rsi, rdi, r8, r9, r10, r11\n mov %%rax, %%\\r\n .endr\n"
                         ".irp n, 0, 1, 2, 7, 15\n movq %%rax, %%xmm\\n\n .endr\n"
                         "mov %%rax, -120(%%rsp)\n mov $300000, %%ecx\n stc\n"
                         "1: dec %%ecx\n jnz 1b\n"
                         "sbb $-1, %%rcx\n"
                         ".irp r, rdx, rsi, rdi, r8, r9, r10, r11\n"
                         "xor %%rax, %%\\r\n or %%\\r, %%rcx\n .endr\n"
                         ".irp n, 0, 1, 2, 7, 15\n"
                         "movq %%xmm\\n, %%rdx\n xor %%rax, %%rdx\n or %%rdx, %%rcx\n .endr\n"
                         "xor -120(%%rsp), %%rax\n or %%rax, %%rcx"
                         : "=c"(damage)
                         :
                         : "rax", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "xmm0", "xmm1",
                           "xmm2", "xmm7", "xmm15", "memory");
        CHECK(damage == 0 && errno == EDOM);
    }
    return unused;
}

static void *load_plugins(void *unused) {
    while (!is_over) {
        void *plugin = open_plugin(plugin_path);
        void *(*plugin_allocate)(void) = dlsym(plugin, "plugin_allocate");
        free(plugin_allocate());
        CHECK(!dlsym(plugin, "missing"));
        usleep(1000);
        CHECK(dlerror());
        CHECK(dlclose(plugin) == 0);
    }
    return unused;
}

static void *churn_briefly(void *unused) {
    churn(50);
    return unused;
}

static void *fork_and_start_threads(void *unused) {
    while (!is_over) {
        pid_t child = fork();
        CHECK(child >= 0);
        if (child == 0) {
            churn(200);
            _exit(0);
        }
        expect_success(child);
        join_thread(start_thread(churn_briefly, NULL));
        usleep(2000);
    }
    return unused;
}

// No signal is for these threads, so each call must last its time and report no interruption.
static void *wait_in_turn(void *kind) {
    int events = epoll_create1(0);
    while (!is_over) {
        double start = seconds();
        int result = (uintptr_t)kind % 3 == 0 ? epoll_wait(events, &(struct epoll_event){0}, 1, 20)
                     : (uintptr_t)kind % 3 == 1 ? poll(NULL, 0, 20)
                                                : usleep(20000);
        CHECK(result == 0 || (is_lenient && (uintptr_t)kind % 3 == 0));
        CHECK(result != 0 || seconds() - start >= 0.0199);
    }
    return NULL;
}

// Each signal must end the call, or an event loop would sleep through it.
static void *await_signals(void *unused) {
    sigset_t open;
    pthread_sigmask(SIG_BLOCK, NULL, &open);
    sigdelset(&open, SIGUSR1);
    for (int events = epoll_create1(0); !is_over;) {
        sig_atomic_t before = signals_taken;
        int result = epoll_pwait(events, &(struct epoll_event){0}, 1, 200, &open);
        CHECK(signals_taken != before ? result < 0 : result == 0 || is_lenient);
    }
    return unused;
}

static void *send_signals(void *unused) {
    for (; !is_over; usleep(500))
        pthread_kill(receiver, SIGUSR1);
    return unused;
}

int main(int argc, char **argv) {
    const char *mode = argc > 2 ? argv[2] : "busy";
    pthread_t threads[16];
    size_t count = 0;
    sigset_t signals;
    plugin_path = argv[1];
    sigemptyset(&signals);
    sigaddset(&signals, SIGALRM);
    sigaddset(&signals, SIGUSR1);
    CHECK(sigprocmask(SIG_BLOCK, &signals, NULL) == 0);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    CHECK(sigaction(SIGALRM, &action, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    signal(SIGTERM, end_spinning);
    is_lenient = strcmp(mode, "lenient") == 0;
    bool is_quiet = strcmp(mode, "quiet") == 0, may_wait = strcmp(mode, "spinning") != 0;
    for (; is_quiet && count < 15; count++)
        threads[count] = start_thread(wait_in_turn, (void *)count);
    if (!is_quiet) {
        CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL) == 0);
        threads[count++] = start_thread(allocate, NULL);
        threads[count++] = start_thread(allocate, threads);
    }
    // The newest thread that will do is borrowed, so each program has another kind there.
    if (!is_quiet && may_wait) {
        void *(*const WORK[])(void *) = {check_registers, load_plugins, fork_and_start_threads,
                                         wait_in_turn,    wait_in_turn, wait_in_turn,
                                         await_signals};
        enum { KINDS = sizeof WORK / sizeof *WORK };
        receiver = pthread_self();
        threads[count++] = start_thread(send_signals, NULL);
        for (size_t i = 0; i < KINDS; i++) {
            size_t kind = (i + (size_t)getpid()) % KINDS;
            threads[count++] = start_thread(WORK[kind], (void *)kind);
            if (WORK[kind] == await_signals)
                receiver = threads[count - 1];
        }
    }
    puts("ready");
    fflush(stdout);
    if (may_wait) {
        CHECK(read(STDIN_FILENO, &(char){0}, 1) == 0);
        is_over = true;
    } else {
        check_registers(NULL);
    }
    for (size_t i = 0; i < count; i++)
        join_thread(threads[i]);
    puts("done");
}
