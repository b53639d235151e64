// Prints what every way of asking says of its signals, and resets them in every way. The dump
// signal must go on dumping.
#include "tests/hosts/hazard.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static volatile sig_atomic_t handled;

static void count(int number) {
    (void)number;
    handled++;
}

static const char *name_of(sighandler_t handler) {
    return handler == SIG_DFL    ? "default"
           : handler == SIG_IGN  ? "ignored"
           : handler == SIG_HOLD ? "blocked"
           : handler == SIG_ERR  ? "error"
           : handler == count    ? "counted"
                                 : "unknown";
}

static void show(int number) {
    struct sigaction action = {.sa_handler = SIG_ERR};
    sigaction(number, NULL, &action);
    printf("%d: %s %x %d\n", number, name_of(action.sa_handler),
           action.sa_flags & (SA_SIGINFO | SA_ONSTACK | SA_RESETHAND | SA_NODEFER),
           sigismember(&action.sa_mask, SIGHUP));
}

static void try_setter(sighandler_t (*set)(int, sighandler_t), int number) {
    puts(name_of(set(number, count)));
    show(number);
    raise(number);
    show(number);
    puts(name_of(set(number, SIG_IGN)));
    puts(name_of(set(number, SIG_DFL)));
    puts(name_of(set(number, SIG_DFL)));
    dump_by_signal(SIGUSR2, ".");
}

// As Python's subprocess does before exec. The parent's handler must stay.
static void reset_in_vfork_child(int number) {
    // NOLINTBEGIN(*vfork,*Vfork): real programs do this
    pid_t child = vfork();
    if (child == 0)
        _exit(signal(number, SIG_DFL) != count || signal(number, SIG_DFL) != SIG_DFL);
    // NOLINTEND(*vfork,*Vfork)
    expect_success(child);
}

int main(void) {
    hold();
    for (int number = -1; number <= NSIG; number++)
        show(number);
    sighandler_t (*const setters[])(int, sighandler_t) = {signal, ssignal, sysv_signal, sigset};
    for (size_t i = 0; i < sizeof setters / sizeof *setters; i++) {
        try_setter(setters[i], SIGUSR2);
        try_setter(setters[i], SIGTERM);
    }
    puts(name_of(sigset(SIGUSR2, SIG_HOLD)));
    puts(name_of(sigset(SIGUSR2, SIG_DFL)));

    struct sigaction action = {.sa_handler = SIG_DFL, .sa_flags = SA_NODEFER};
    sigaddset(&action.sa_mask, SIGHUP);
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &action, NULL);
    show(SIGUSR2);
    dump_by_signal(SIGUSR2, ".");

    sysv_signal(SIGUSR2, count); // for one signal only
    reset_in_vfork_child(SIGUSR2);
    raise(SIGUSR2);
    dump_by_signal(SIGUSR2, ".");
    printf("%d handled\n", handled);
}
