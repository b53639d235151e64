// Ends while another thread or a timer is about to act. With no preload they never get to: the
// other thread waits for the profiler's dump to begin, and the timer is due only a little later.
#include "tests/hosts/hazard.h"

#include <atomic>
#include <linux/futex.h>
#include <string>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>

static std::string act;
static std::atomic<bool> is_ready;

// Many distinct stacks make the dump last.
NAMED static void branch(int depth) {
    if (depth == 0) {
        keep(malloc(16));
        return;
    }
    branch(depth - 1);
    keep(nullptr);
    branch(depth - 1);
}

static void say_late(int) {
    CHECK(write(STDOUT_FILENO, "late\n", 5) == 5);
}

static void *wait_and_act(void *unused) {
    const std::string what = act; // the global will have been destroyed
    sigset_t all;
    sigfillset(&all);
    if (what == "print_with_all_blocked")
        pthread_sigmask(SIG_BLOCK, &all, nullptr);
    FILE *locked = what == "hold_a_stream" ? fopen("/dev/null", "we") : nullptr;
    is_ready = true;
    for (struct stat tasks; stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 2 + 2;) {
        if (locked)
            fputs("a line\n", locked);
    }
    if (what == "fault" || what == "fault_with_handler")
        *(volatile int *)keep(nullptr) = 1;
    if (what == "abort")
        abort();
    if (what == "exit")
        _exit(9);
    if (what == "kill")
        kill(getpid(), SIGINT);
    say_late(0);
    return unused;
}

static void *wait_deep_in_stack(void *unused) {
    pthread_attr_t attributes;
    void *low;
    size_t size;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    CHECK(pthread_attr_getstack(&attributes, &low, &size) == 0);
    syscall(SYS_getpid); // binding the name takes much stack
    keep(alloca((char *)&low - (char *)low - 600));
    is_ready = true;
    syscall(SYS_futex, &size, FUTEX_WAIT_PRIVATE, size, nullptr);
    return unused;
}

static void leave_sigpipe_pending() {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGPIPE);
    CHECK(pthread_sigmask(SIG_BLOCK, &only, nullptr) == 0 && raise(SIGPIPE) == 0);
}

static void use_up_descriptors() {
    const rlimit few = {32, 32};
    CHECK(setrlimit(RLIMIT_NOFILE, &few) == 0);
    while (dup(STDIN_FILENO) >= 0) {
    }
}

static void start_timer() {
    const itimerval soon = {{0, 1000}, {0, 10000}};
    if (is_profiled())
        CHECK(setitimer(ITIMER_PROF, &soon, nullptr) == 0);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    act = argv[1];
    const std::string ending = argv[2];
    hold();
    branch(15);
    if (act == "fault_with_handler")
        signal(SIGSEGV, say_late);
    if (act == "timer")
        atexit(start_timer);
    else
        for (start_thread(act == "wait_deep" ? wait_deep_in_stack : wait_and_act, nullptr);
             !is_ready;)
            usleep(100);
    if (act == "wait_deep")
        usleep(200000); // until it is in the kernel
    if (act == "print_beside_sigpipe")
        leave_sigpipe_pending();
    if (act == "print_with_no_descriptor")
        use_up_descriptors();
    puts("result");
    if (ending == "return")
        return 3;
    fflush(stdout);
    if (ending == "_exit")
        _exit(3);
    if (ending == "quick_exit")
        quick_exit(3);
    raise(SIGTERM);
}
