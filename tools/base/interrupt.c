#include "tools/base/interrupt.h"

#include "dump/base/clock.h"
#include "dump/profile/array.h"
#include "tools/base/message.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t old_mask;
static int signals = -1;

int interrupt_catch(struct failure *failure) {
    sigset_t caught;
    struct sigaction hang_up;
    sigemptyset(&caught);
    sigaddset(&caught, SIGINT);
    sigaddset(&caught, SIGTERM);
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN) // as by nohup
        sigaddset(&caught, SIGHUP);
    sigprocmask(SIG_BLOCK, &caught, &old_mask);
    if ((signals = signalfd(-1, &caught, SFD_CLOEXEC)) < 0)
        fail(failure, "cannot wait for signals: %s", strerror(errno));
    return signals;
}

int interrupt_catch_or_die(void) {
    struct failure failure;
    check_or_die(interrupt_catch(&failure) >= 0, &failure);
    return signals;
}

enum wakening interrupt_wait(uint64_t ns, int file) {
    struct pollfd files[] = {{.fd = signals, .events = POLLIN}, {.fd = file, .events = POLLIN}};
    struct timespec timeout = ns_timespec(ns);
    struct signalfd_siginfo taken;
    if (ppoll(files, COUNT_OF(files), &timeout, NULL) <= 0)
        return WOKEN_BY_TIME;
    return files[0].revents && read(signals, &taken, sizeof taken) > 0 ? WOKEN_BY_INTERRUPT
                                                                       : WOKEN_BY_INPUT;
}

void interrupt_release(void) {
    close(signals);
    sigprocmask(SIG_SETMASK, &old_mask, NULL);
}
