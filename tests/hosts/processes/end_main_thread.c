// main ends with pthread_exit, here and in a child. The last thread's end must end each process,
// and run its exit handlers, which still have their descriptors.
#include "tests/hosts/hazard.h"

static pthread_t main_thread;

static void say_goodbye(void) {
    puts("exit handler ran");
}

static void ignore_snapshot(const heaptally_snapshot *snapshot, void *context) {
    (void)snapshot, (void)context;
}

NAMED static void *outlive_main(void *unused) {
    join_thread(main_thread);
    hold();
    dump_by_signal(SIGUSR2, ".");
    puts("last thread ends");
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc == 2 && atexit(say_goodbye) == 0);
    pid_t child = fork_child();
    if (child != 0)
        expect_success(child);
    if (strcmp(argv[1], "periodic") == 0) {
        heaptally_periodic_start(10, ignore_snapshot, NULL);
        heaptally_periodic_start(3600 * 1000, ignore_snapshot, NULL);
    }
    main_thread = pthread_self();
    start_thread(outlive_main, NULL);
    pthread_exit(NULL);
}
