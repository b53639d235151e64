// Dumps into ./out while it is "missing", "read-only", "full" or under a file-size "limit", records
// the error, mends the cause and dumps again.
#include "tests/hosts/hazard.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

static void set_missing(bool is_broken) {
    CHECK((is_broken ? rmdir("out") : mkdir("out", 0700)) == 0);
}

static void set_read_only(bool is_broken) {
    CHECK(mount("none", "out", "tmpfs", is_broken ? MS_RDONLY : MS_REMOUNT, NULL) == 0);
}

static void set_full(bool is_broken) {
    if (!is_broken) {
        CHECK(unlink("out/filler") == 0);
        return;
    }
    CHECK(mount("none", "out", "tmpfs", 0, "size=64k") == 0);
    int filler = creat("out/filler", 0600);
    CHECK(posix_fallocate(filler, 0, 64 << 10) == 0 && close(filler) == 0);
}

static void set_limit(bool is_broken) {
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_FSIZE, &limit) == 0);
    limit.rlim_cur = is_broken ? 100 : limit.rlim_max;
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    void (*set_cause)(bool) = strcmp(argv[1], "missing") == 0     ? set_missing
                              : strcmp(argv[1], "read-only") == 0 ? set_read_only
                              : strcmp(argv[1], "full") == 0      ? set_full
                                                                  : set_limit;
    hold();
    set_cause(true);
    CHECK(heaptally_dump(NULL) == -1);
    int error = errno;
    if (is_profiled())
        CHECK(kill(getpid(), SIGUSR2) == 0);
    pause_at("broken");
    set_cause(false);
    record("errno", error);
    dump_by_signal(SIGUSR2, "out");
    pause_at("mended");
}
