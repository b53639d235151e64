// map_everywhere threads|signals|forks|errors: maps and unmaps where that is hard to follow. Each
// keeps KEPT_PAGES in all, and nothing else.
#include "tests/hosts/hazard.h"

#include <sys/time.h>

enum { KEPT_PAGES = 400, THREADS = 4 };

static volatile sig_atomic_t handled, is_done;

__attribute__((always_inline)) static inline void *map_page(void) {
    void *page = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    return page;
}

NAMED static void keep_page(void) {
    map_page();
}

NAMED static void borrow_page(void) {
    CHECK(munmap(map_page(), PAGE_BYTES) == 0);
}

// The kernel hands each thread the page that another has only just unmapped.
static void *keep_and_borrow(void *unused) {
    for (int i = 0; i < KEPT_PAGES / THREADS; i++) {
        keep_page();
        for (int j = 0; j < 100; j++)
            borrow_page();
    }
    return unused;
}

static void race_threads(void) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(keep_and_borrow, NULL);
    for (int i = 0; i < THREADS; i++)
        join_thread(threads[i]);
}

static void on_alarm(int number) {
    (void)number;
    if (handled == KEPT_PAGES)
        return;
    borrow_page();
    keep_page();
    if (++handled < KEPT_PAGES)
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200}, NULL);
}

static void take_signals(void) {
    signal(SIGALRM, on_alarm);
    raise(SIGALRM);
    while (handled < KEPT_PAGES) {
        churn(50);
        borrow_page();
    }
}

static void *borrow_until_done(void *unused) {
    while (!is_done)
        borrow_page();
    return unused;
}

static void fork_while_mapping(void) {
    pthread_t thread = start_thread(borrow_until_done, NULL);
    for (int i = 0; i < KEPT_PAGES; i++) {
        keep_page();
        pid_t child = i % 10 ? -1 : fork_child();
        if (child == 0) {
            keep_page();
            dump("child.pprof");
            _exit(0);
        }
        if (child > 0)
            expect_success(child);
    }
    is_done = true;
    join_thread(thread);
}

static void make_errors(void) {
    for (int i = 0; i < KEPT_PAGES; i++) {
        errno = EDOM;
        keep_page();
        borrow_page();
        CHECK(errno == EDOM);
    }
    CHECK(mmap(NULL, 0, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    printf("%d ", errno);
    CHECK(mmap64(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE, -1, 0) == MAP_FAILED);
    printf("%d ", errno);
    CHECK(mremap((void *)PAGE_BYTES, PAGE_BYTES, 2 * PAGE_BYTES, MREMAP_MAYMOVE) == MAP_FAILED);
    printf("%d ", errno);
    CHECK(munmap(NULL, SIZE_MAX) == -1);
    printf("%d\n", errno);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    if (strcmp(argv[1], "threads") == 0)
        race_threads();
    else if (strcmp(argv[1], "signals") == 0)
        take_signals();
    else if (strcmp(argv[1], "forks") == 0)
        fork_while_mapping();
    else
        make_errors();
}
