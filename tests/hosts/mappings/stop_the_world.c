// As a garbage collector does, stops another thread with a signal and maps memory meanwhile. It
// ends once that thread has been caught inside the profiler, which shows as a long wait.
#include "tests/hosts/hazard.h"

#include <semaphore.h>
#include <sys/resource.h>

enum { MOST_STOPS = 400, NAPS_OF_A_LONG_WAIT = 400 };

static sem_t has_stopped, may_go_on;

static void stand_still(int number) {
    (void)number;
    sem_post(&has_stopped);
    sem_wait(&may_go_on);
}

static void borrow_page(void) {
    void *page = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED && munmap(page, PAGE_BYTES) == 0);
}

static void *borrow_for_ever(void *unused) {
    for (;;)
        borrow_page();
    return unused;
}

static long count_naps(void) {
    struct rusage usage;
    CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_nvcsw;
}

int main(void) {
    CHECK(sem_init(&has_stopped, 0, 0) == 0 && sem_init(&may_go_on, 0, 0) == 0);
    signal(SIGPWR, stand_still);
    pthread_t thread = start_thread(borrow_for_ever, NULL);
    bool is_caught = false;
    for (int i = 0; i < MOST_STOPS && !is_caught; i++) {
        usleep(100);
        CHECK(pthread_kill(thread, SIGPWR) == 0 && sem_wait(&has_stopped) == 0);
        long naps = count_naps();
        for (int j = 0; j < 100; j++) // only the first may wait
            borrow_page();
        is_caught = count_naps() - naps >= NAPS_OF_A_LONG_WAIT;
        sem_post(&may_go_on);
    }
    record("is_caught", is_caught);
}
