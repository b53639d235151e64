#include "tools/attach/visit.h"

#include "tools/base/memory.h"
#include "tools/base/message.h"
#include "tools/proc/process_list.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_listed(const pid_list *list, pid_t pid) {
    ARRAY_EACH (listed, *list)
        if (*listed == pid)
            return true;
    return false;
}

// Leaves the failure's text empty if any is profiled. `left_alone` are those that already were.
static void attach_to_all(const pid_list *family, const struct attach_options *options,
                          pid_list *left_alone, struct failure *failure) {
    bool has_any = false;
    ARRAY_EACH (pid, *family) {
        struct attach_outcome outcome;
        struct failure cause;
        bool is_profiled = attach_process(*pid, options, &outcome, &cause);
        has_any |= is_profiled;
        if (is_profiled && !outcome.has_changed)
            *APPEND(*left_alone) = *pid;
        else if (!is_profiled && pid == family->items)
            *failure = cause;
        else if (!is_profiled && cause.cause != CAUSE_GONE)
            say("%s", cause.text);
    }
    if (has_any && *failure->text)
        say("%s", failure->text);
    if (has_any)
        *failure->text = '\0';
}

static void detach_from_all(const pid_list *family, const pid_list *left_alone) {
    ARRAY_EACH (pid, *family) {
        struct failure failure;
        if (!is_listed(left_alone, *pid) &&
            !detach_process(*pid, &(struct attach_outcome){0}, &failure) &&
            failure.cause == CAUSE_OTHER)
            say("%s", failure.text);
    }
}

__attribute__((noreturn)) static void keep(pid_t root, pid_t command,
                                           const struct attach_options *options, int socket) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    struct failure failure = {0};
    pid_list family = family_without_us(root, command), left_alone = {0};
    attach_to_all(&family, options, &left_alone, &failure);
    if (send(socket, &failure, sizeof failure, MSG_NOSIGNAL) > 0)
        recv(socket, &(char){0}, 1, 0);
    detach_from_all(&family, &left_alone);
    family = process_family(root); // children that were forked meanwhile have the jumps too
    detach_from_all(&family, &left_alone);
    _exit(0);
}

bool visit_start(struct visit *visit, pid_t root, const struct attach_options *options,
                 struct failure *failure) {
    int sockets[2];
    pid_t command = getpid();
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0 ||
        (visit->keeper = fork()) < 0)
        return fail(failure, "cannot start a process: %s", strerror(errno));
    close(sockets[visit->keeper == 0 ? 0 : 1]);
    if (visit->keeper == 0)
        keep(root, command, options, sockets[1]);
    visit->socket = sockets[0];
    if (recv(visit->socket, failure, sizeof *failure, 0) != sizeof *failure)
        fail(failure, "process %d: the attach was cut short", root);
    if (*failure->text)
        visit_finish(visit);
    return !*failure->text;
}

void visit_finish(struct visit *visit) {
    shutdown(visit->socket, SHUT_RDWR);
    close(visit->socket);
    TEMP_FAILURE_RETRY(waitpid(visit->keeper, NULL, 0));
}
