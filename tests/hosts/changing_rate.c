#define HEAPTALLY_OPTIONAL
#include "heaptally.h"
#include "tests/hosts/host.h"

#include <pthread.h>
#include <stdbool.h>

#define SITE(name)                                   \
    NAMED static void name(int count, size_t size) { \
        for (int i = 0; i < count; i++)              \
            keep(malloc(size));                      \
    }
SITE(while_exact)
SITE(while_off)
SITE(exact_again)
SITE(other_thread_catching_up)
SITE(other_thread_following)

static pthread_barrier_t barrier;

static void *follow(void *unused) {
    other_thread_catching_up(1, 8);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    other_thread_catching_up(1024, 1024);
    other_thread_following(1000, 100);
    return unused;
}

static void off_and_on(void) {
    pthread_t thread;
    CHECK(heaptally_rate() == 1);
    while_exact(1000, 100);
    CHECK(heaptally_dump("before.pb.gz") == 0);
    CHECK(heaptally_set_rate(0) == 0 && heaptally_rate() == 0);
    while_off(1000, 10000);
    pthread_barrier_init(&barrier, NULL, 2);
    CHECK(pthread_create(&thread, NULL, follow, NULL) == 0);
    pthread_barrier_wait(&barrier);
    CHECK(heaptally_set_rate(1) == 0);
    exact_again(1000, 100);
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
    CHECK(heaptally_set_rate((size_t)5 << 30) == -1 && errno == EINVAL && heaptally_rate() == 1);
}

static bool is_done;

static void *flip_rate(void *unused) {
    static const size_t RATES[] = {64 << 10, 2 << 20, 4 << 10, 512 << 10};
    for (unsigned turn = 0; !__atomic_load_n(&is_done, __ATOMIC_RELAXED); turn++)
        heaptally_set_rate(RATES[turn % 4]);
    return unused;
}

NAMED static void under_changing_rate(void) {
    for (int i = 0; i < 20000000; i++) {
        free(keep(malloc(i % 2 ? 14000 : 2000)));
        if (i % 1000 == 0)
            heaptally_set_rate(256 << 10);
    }
}

static void flipping(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, flip_rate, NULL) == 0);
    under_changing_rate();
    __atomic_store_n(&is_done, true, __ATOMIC_RELAXED);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    (strcmp(argv[1], "flipping") == 0 ? flipping : off_and_on)();
    CHECK(heaptally_dump("after.pb.gz") == 0);
}
