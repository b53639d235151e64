// Many threads, or forked children, each make the same few allocations.
#define HEAPTALLY_OPTIONAL
#include "heaptally.h"
#include "tests/hosts/host.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

NAMED static void *first_allocation(void *unused) {
    free(keep(malloc(16384)));
    return unused;
}

NAMED static void in_child(void) {
    for (size_t size = 1; size < 4000; size++)
        keep(malloc(size));
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    for (int i = 0; i < 3000 && strcmp(argv[1], "threads") == 0; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, first_allocation, NULL) == 0);
        pthread_join(thread, NULL);
    }
    for (int i = 0; i < 4 && strcmp(argv[1], "children") == 0; i++) {
        if (fork() == 0) {
            in_child();
            _exit(heaptally_dump(NULL));
        }
        int status;
        CHECK(wait(&status) > 0 && status == 0);
    }
}
