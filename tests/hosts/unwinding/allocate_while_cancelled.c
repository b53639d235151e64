// A thread with a cancellation pending allocates and forks. Neither is a cancellation point.
#include "tests/hosts/hazard.h"

static bool reached_the_end;
static pid_t child;

NAMED static void *allocate_with_cancel_pending(void *plugin_allocate) {
    CHECK(pthread_cancel(pthread_self()) == 0);
    ((plugin_function *)plugin_allocate)();
    for (int i = 0; i < 20000; i++) // enough to make the profiler's tables grow
        keep(malloc(100));
    free(keep(realloc(hold(), 2 * SURE_BYTES)));
    child = fork();
    if (child == 0)
        _exit(7);
    reached_the_end = true;
    pthread_testcancel();
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    void *allocate = find_function(open_plugin(argv[1]), "plugin_allocate");
    CHECK(join_thread(start_thread(allocate_with_cancel_pending, allocate)) == PTHREAD_CANCELED);
    int status;
    CHECK(reached_the_end && waitpid(child, &status, 0) == child);
    printf("the child left with %d\n", WEXITSTATUS(status));
}
