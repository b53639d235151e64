// A made-up web service with one leak among memory that only looks like one. It serves imaginary
// requests until it is killed, and knows nothing of heaptally.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// Real functions are seldom small enough to be inlined, and these should show up as they would.
#define OWN_FRAME __attribute__((noinline))

enum { PRODUCTS = 40000, CACHED_PAGES = 2000, PAGE_BYTES = 8000, REQUESTS_PER_MS = 50 };

char *catalogue[PRODUCTS], *page_cache[CACHED_PAGES], *latest_error;

static inline __attribute__((always_inline)) char *new_text(size_t size, const char *start,
                                                            unsigned number) {
    char *text = calloc(1, size);
    if (!text)
        abort();
    snprintf(text, size, "%s %u", start, number);
    return text;
}

// Large, but loaded once.
OWN_FRAME static void load_catalogue(void) {
    for (unsigned product = 0; product < PRODUCTS; product++)
        catalogue[product] = new_text(2000, "product", product);
}

// Always allocating, but each page takes the place of another.
OWN_FRAME static void cache_page(unsigned request) {
    free(page_cache[request % CACHED_PAGES]);
    page_cache[request % CACHED_PAGES] = new_text(PAGE_BYTES, "page", request);
}

// The leak: nobody frees the message before this one.
OWN_FRAME static void remember_error(unsigned request) {
    latest_error = new_text(4000, "no such product in request", request);
}

OWN_FRAME static unsigned handle_request(unsigned request) {
    if (request % 10 == 0)
        remember_error(request);
    else
        cache_page(request);
    return request + 1;
}

static void wait_one_ms_more(struct timespec *due) {
    long ns = due->tv_nsec + 1000000;
    *due = (struct timespec){due->tv_sec + ns / 1000000000, ns % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, due, NULL);
}

int main(void) {
    load_catalogue();
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (unsigned request = 0;;) {
        request = handle_request(request);
        if (request == 2 * CACHED_PAGES) {
            puts("ready");
            fflush(stdout);
        }
        if (request % REQUESTS_PER_MS == 0)
            wait_one_ms_more(&due);
    }
}
