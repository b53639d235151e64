// A library whose own variables and function have the names of functions in the C library. It
// includes no header that declares those.
long sigset, daemon, signal, signalfd, unshare, setns, prctl, setuid, on_exit, capset, uname, raise;

int write_log(const char *text) __asm__("log");
long use_variables(void);

int write_log(const char *text) {
    return *text;
}

long use_variables(void) {
    long *all[] = {&sigset, &daemon, &signal,  &signalfd, &unshare, &setns,
                   &prctl,  &setuid, &on_exit, &capset,   &uname,   &raise};
    long sum = 0;
    for (unsigned i = 0; i < sizeof all / sizeof *all; i++)
        sum += ++*(volatile long *)all[i];
    return sum;
}

__attribute__((constructor)) static void use_early(void) {
    use_variables();
}
