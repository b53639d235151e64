// Holds a block and ends in the way that its argument names.
#include "tests/hosts/hazard.h"

#include <assert.h>
#include <sys/syscall.h>

static void say_handled(int number) {
    (void)number;
    CHECK(write(STDOUT_FILENO, "handled\n", 8) == 8);
}

static void reset_and_raise(int number) {
    say_handled(number);
    signal(number, SIG_DFL);
    raise(number);
}

NAMED static void *crash(void *unused) {
    *(volatile int *)keep((void *)24) = 1;
    return unused;
}

static void sleep_in_sigsuspend(void) {
    sigset_t term, none;
    sigemptyset(&none);
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    CHECK(sigprocmask(SIG_BLOCK, &term, NULL) == 0 && raise(SIGTERM) == 0);
    sigsuspend(&none);
}

// Without the profiler, the signal ends every thread before kill returns.
static void *kill_and_exit(void *unused) {
    (void)unused;
    kill(getpid(), SIGTERM);
    usleep(500);
    _exit(0);
}

static void write_to_closed_pipe(void) {
    int ends[2];
    CHECK(signal(SIGPIPE, SIG_DFL) != SIG_ERR && pipe(ends) == 0 && close(ends[0]) == 0);
    CHECK(write(ends[1], "", 1) < 0);
}

static void crash_inside_free(void) {
    free(keep((void *)((size_t)1 << 40)));
}

// Fills every gap, and leaves a hole just where the next mapping will go, which is the dump's.
static void crash_in_a_hole(void) {
    for (int i = 0; i < 1000; i++)
        CHECK(mmap(NULL, 16 * PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
              MAP_FAILED);
    const size_t bytes = 256 * PAGE_BYTES;
    char *hole = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(hole != MAP_FAILED && munmap(hole, bytes) == 0);
    *(volatile char *)keep(hole + bytes - 1) = 1;
    _exit(0);
}

// Asks for a dump when exit has begun.
static void dump_in_exit_handler(void) {
    dump_by_signal(SIGUSR2, ".");
}

static void *exit_from_thread(void *unused) {
    (void)unused;
    exit(0);
}

static bool is(const char *way, const char *name) {
    return strcmp(way, name) == 0;
}

static void end_by_call(const char *way) {
    if (is(way, "_exit"))
        _exit(3);
    if (is(way, "_Exit"))
        _Exit(4);
    if (is(way, "exit_group"))
        syscall(SYS_exit_group, 6);
    if (is(way, "quick_exit"))
        quick_exit(5);
    if (is(way, "daemon") && daemon(1, 1) == 0)
        _exit(0);
    if (is(way, "abort_with_handler"))
        signal(SIGABRT, say_handled);
    if (is(way, "abort") || is(way, "abort_with_handler"))
        abort();
    assert(!is(way, "assert"));
}

static void end_by_signal(const char *way) {
    if (is(way, "crash_with_handler"))
        signal(SIGSEGV, reset_and_raise);
    if (is(way, "crash_with_one_shot_handler"))
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = say_handled, .sa_flags = SA_RESETHAND},
                  NULL);
    if (is(way, "crash_in_thread"))
        join_thread(start_thread(crash, NULL));
    if (is(way, "crash_inside_free"))
        crash_inside_free();
    if (is(way, "crash_in_a_hole"))
        crash_in_a_hole();
    if (strncmp(way, "crash", 5) == 0)
        crash(NULL);
    if (is(way, "trap"))
        __builtin_trap();
    if (is(way, "sigsuspend"))
        sleep_in_sigsuspend();
    if (is(way, "kill_and_exit"))
        join_thread(start_thread(kill_and_exit, NULL));
    if (is(way, "pipe"))
        write_to_closed_pipe();
    if (is(way, "realtime"))
        raise(SIGRTMIN + 12);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    hold();
    if (is(argv[1], "wait"))
        pause_at("waiting");
    if (is(argv[1], "return") || is(argv[1], "exit_from_thread")) {
        dump_by_signal(SIGUSR2, ".");
        atexit(dump_in_exit_handler);
    }
    if (is(argv[1], "exit_from_thread"))
        join_thread(start_thread(exit_from_thread, NULL));
    end_by_call(argv[1]);
    end_by_signal(argv[1]);
}
