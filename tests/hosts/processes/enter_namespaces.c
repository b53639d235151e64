// Makes the calls that Linux refuses to a process with a second thread, and dumps after each.
#include "tests/hosts/hazard.h"

#include <fcntl.h>
#include <sched.h>

static void report(const char *call, int result) {
    printf("%s: %s\n", call, result == 0 ? "ok" : strerror(errno));
    hold();
    dump_by_signal(SIGUSR2, ".");
}

static void write_file(const char *path, const char *format, unsigned id) {
    FILE *file = fopen(path, "we");
    CHECK(file && fprintf(file, format, id) > 0 && fclose(file) == 0);
}

int main(void) {
    unsigned user = geteuid(), group = getegid();
    char *folder = getcwd(NULL, 0);
    CHECK(folder && unshare(CLONE_NEWUSER) == 0);
    write_file("/proc/self/setgroups", "deny", 0);
    write_file("/proc/self/uid_map", "0 %u 1", user);
    write_file("/proc/self/gid_map", "0 %u 1", group);
    report("unshare user", 0);
    report("unshare mounts", unshare(CLONE_NEWNS));
    int result = setns(open("/proc/self/ns/mnt", O_RDONLY), CLONE_NEWNS);
    CHECK(chdir(folder) == 0);
    report("setns mounts", result);
    report("setns of no file", setns(-1, 0));
}
