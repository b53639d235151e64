// Handles SIGUSR2 itself, from "before" or "after" the profiler's start. It takes the signal only
// in sigsuspend, as nginx does, so a thread of the profiler's could steal it.
#include "tests/hosts/hazard.h"

enum { SIGNALS = 50 };
static volatile sig_atomic_t on_main_thread, elsewhere;

static void count_signal(int number) {
    (void)number;
    if (gettid() == getpid())
        on_main_thread++;
    else
        elsewhere++;
}

static void handle_signal(void) {
    CHECK(sigaction(SIGUSR2, &(struct sigaction){.sa_handler = count_signal}, NULL) == 0);
}

static void maybe_handle_early(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "before") == 0)
        handle_signal();
}
__attribute__((section(".preinit_array"),
               used)) static void (*const first)(int, char **) = maybe_handle_early;

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "after") == 0) {
        usleep(20000); // lets any thread of the profiler's settle down to wait
        handle_signal();
    }
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    CHECK(sigprocmask(SIG_SETMASK, &all, NULL) == 0);
    for (int sent = 1; sent <= SIGNALS; sent++) {
        CHECK(kill(getpid(), SIGUSR2) == 0);
        usleep(200);
        while (on_main_thread < sent) {
            CHECK(!elsewhere);
            sigsuspend(&none);
        }
    }
    hold();
    printf("%d handled\n", on_main_thread);
}
