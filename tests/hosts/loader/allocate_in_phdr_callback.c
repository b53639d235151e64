// A dl_iterate_phdr callback allocates, and keeps the loader's lock until another thread has been
// sampled in a module that is new to the profiler, and has dumped.
#include "tests/hosts/hazard.h"

#include <link.h>
#include <semaphore.h>

static sem_t lock_is_held, sampled;

NAMED static void *be_sampled(void *plugin_allocate) {
    CHECK(sem_wait(&lock_is_held) == 0);
    ((plugin_function *)plugin_allocate)();
    dump("meanwhile");
    CHECK(sem_post(&sampled) == 0);
    return NULL;
}

NAMED static int visit_module(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)module, (void)size, (void)unused;
    CHECK(sem_post(&lock_is_held) == 0);
    hold();
    CHECK(sem_wait(&sampled) == 0);
    return 1;
}

int main(int argc, char **argv) {
    CHECK(argc == 2 && sem_init(&lock_is_held, 0, 0) == 0 && sem_init(&sampled, 0, 0) == 0);
    pthread_t thread =
        start_thread(be_sampled, find_function(open_plugin(argv[1]), "plugin_allocate"));
    dl_iterate_phdr(visit_module, NULL);
    join_thread(thread);
    puts("done");
}
