#include "alloc/recorder.h"

#include "dump/triggers/dump_name.h"
#include "dump/triggers/quiet_write.h"
#include "sampler/ledger.h"
#include "sampler/ledger_file.h"
#include "sampler/sampler.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static const char *directory; // NULL if no file is wanted
static pid_t owner;

void recorder_resume(void) {
    static char path[PATH_MAX];
    static bool has_warned;
    if (!sampler_hold())
        return;
    int saved_errno = errno, error = 0;
    owner = getpid();
    if (!ledger_file_name(path))
        error = ENAMETOOLONG;
    else if (!ledger_file_attach(path))
        error = errno;
    sampler_let_go();
    if (error && !has_warned) {
        has_warned = true;
        warn_user("cannot keep a ledger file in %s: %s", directory,
                  error == EMEDIUMTYPE ? "a full copy-on-write file system could crash the program"
                                       : error_text(error));
    }
    errno = saved_errno;
}

static void stop_at_quick_exit(void) {
    recorder_stop();
}

void recorder_start(const struct settings *settings) {
    directory = settings->ledger[0] ? settings->ledger : NULL;
    if (directory)
        at_quick_exit(stop_at_quick_exit);
    recorder_after_fork();
}

void recorder_after_fork(void) {
    if (directory)
        recorder_resume();
}

bool recorder_stop(void) {
    if (!ledger_anchor.path[0] || owner != getpid())
        return false;
    int saved_errno = errno;
    ledger_file_remove();
    errno = saved_errno;
    return true;
}
