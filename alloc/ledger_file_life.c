#include "alloc/ledger_file_life.h"

#include "dump/base/quiet_write.h"
#include "dump/self/dump_name.h"
#include "sampler/ledger/ledger.h"
#include "sampler/ledger/ledger_file.h"
#include "sampler/sampler.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static const char *directory; // NULL if no file is wanted
static pid_t owner;

void ledger_file_life_resume(void) {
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
    ledger_file_life_stop();
}

void ledger_file_life_start(const struct settings *settings) {
    directory = settings->ledger[0] ? settings->ledger : NULL;
    if (directory)
        at_quick_exit(stop_at_quick_exit);
    ledger_file_life_after_fork();
}

void ledger_file_life_after_fork(void) {
    if (directory)
        ledger_file_life_resume();
}

bool ledger_file_life_stop(void) {
    if (!ledger_anchor.path[0] || owner != getpid())
        return false;
    int saved_errno = errno;
    ledger_file_remove();
    errno = saved_errno;
    return true;
}
