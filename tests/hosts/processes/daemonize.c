// Closes every descriptor, opens files of its own in their place, and leaves its directory. Then,
// by its argument, it does "nothing" more, does a "setuid" or enters a "chroot".
#include "tests/hosts/hazard.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>

enum { FILES = 16, NOBODY = 65534 };
static const char CONTENT[] = "the daemon's own bytes\n";

static void replace_descriptors(void) {
    closefrom(0);
    for (int file = 0; file < FILES; file++) {
        char name[32];
        snprintf(name, sizeof name, "file%d", file);
        CHECK(open(name, O_RDWR | O_CREAT, 0600) == file);
        CHECK(pwrite(file, CONTENT, strlen(CONTENT), 0) == (ssize_t)strlen(CONTENT));
    }
}

// A read or a write through any of them would have moved its offset.
static void check_descriptors(void) {
    for (int file = 0; file < FILES; file++)
        CHECK(lseek(file, 0, SEEK_CUR) == 0);
    for (int file = FILES; file < 1024; file++)
        CHECK(fcntl(file, F_GETFD) == -1);
}

NAMED static void serve(const char *confinement, const char *start_folder) {
    churn(1000);
    hold();
    CHECK(heaptally_dump("/no/such/folder/dump") == -1); // worth a warning, but not in our files
    if (strcmp(confinement, "chroot") == 0)
        dump("/inside");
    else
        dump_by_signal(SIGUSR2, start_folder);
}

int main(int argc, char **argv) {
    char *start_folder = getcwd(NULL, 0);
    CHECK(argc == 2 && start_folder && chmod(".", 0777) == 0);
    pid_t daemon = fork_child();
    if (daemon != 0) {
        expect_success(daemon);
        puts("done");
        fflush(stdout);
        _exit(0);
    }
    CHECK(setsid() > 0);
    replace_descriptors();
    CHECK(strcmp(argv[1], "chroot") != 0 || chroot(".") == 0);
    CHECK(chdir("/") == 0);
    if (strcmp(argv[1], "setuid") == 0)
        CHECK(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    serve(argv[1], start_folder);
    check_descriptors();
}
