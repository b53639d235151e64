// Threads that allocate, resize and free until they are killed, and keep their own count in the
// file named by the argument. Every record of a profile can be checked against the others: a
// function take_N or resize_N asks for N bytes, under no label or under "job" = "N ID ID ID ...".
#define HEAPTALLY_OPTIONAL
#include "heaptally.h"
#include "host.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { THREADS = 3, SLOTS = 24, KINDS = 3 };

// What a thread had done before its latest operation, and the sizes that the operation frees and
// allocates (0 for none).
struct count {
    uint64_t alloc_objects, alloc_bytes, live_objects, live_bytes;
    uint64_t freeing, allocating;
};

// A kill never finds the current count half written.
struct books {
    uint64_t current;
    struct count counts[2];
};

struct worker {
    struct books *books;
    unsigned seed;
    void *blocks[SLOTS];
    size_t sizes[SLOTS];
};

#define KIND(size)                                \
    NAMED static void *take_##size(void) {        \
        return keep(malloc(size));                \
    }                                             \
    NAMED static void *resize_##size(void *old) { \
        return keep(realloc(old, size));          \
    }
KIND(24)
KIND(1000)
KIND(70001)

static const struct kind {
    size_t size;
    void *(*take)(void);
    void *(*resize)(void *);
} KIND_OF[KINDS] = {
    {24, take_24, resize_24}, {1000, take_1000, resize_1000}, {70001, take_70001, resize_70001}};

static void announce(struct books *books, size_t freeing, size_t allocating) {
    struct count count = books->counts[books->current];
    count.alloc_objects += count.allocating != 0;
    count.alloc_bytes += count.allocating;
    count.live_objects += (count.allocating != 0) - (count.freeing != 0);
    count.live_bytes += count.allocating - count.freeing;
    count.freeing = freeing;
    count.allocating = allocating;
    books->counts[!books->current] = count;
    __atomic_store_n(&books->current, !books->current, __ATOMIC_SEQ_CST);
}

// Some values are long enough to fill several records.
static void push_job_label(struct worker *worker, size_t size) {
    char value[256];
    int id = rand_r(&worker->seed), length = snprintf(value, sizeof value, "%zu", size);
    for (int copy = 0; copy <= id % 16; copy++)
        length += snprintf(value + length, sizeof value - length, " %d", id);
    CHECK(heaptally_label_push("job", value) == 0);
}

static void operate(struct worker *worker) {
    int slot = rand_r(&worker->seed) % SLOTS;
    const struct kind *kind = &KIND_OF[rand_r(&worker->seed) % KINDS];
    void *block = worker->blocks[slot];
    size_t size = block && rand_r(&worker->seed) % 2 ? 0 : kind->size;
    int is_labelled = rand_r(&worker->seed) % 4 == 0;
    if (is_labelled)
        push_job_label(worker, size);
    announce(worker->books, worker->sizes[slot], size);
    if (size == 0)
        free(block);
    worker->blocks[slot] = size == 0 ? NULL : block ? kind->resize(block) : kind->take();
    worker->sizes[slot] = size;
    if (is_labelled)
        heaptally_label_pop();
}

#define THREAD(number)                               \
    NAMED static void *thread_##number(void *mine) { \
        for (;;)                                     \
            operate(mine);                           \
        return NULL;                                 \
    }
THREAD(0)
THREAD(1)
THREAD(2)

int main(int argc, char **argv) {
    static struct worker workers[THREADS];
    void *(*const bodies[THREADS])(void *) = {thread_0, thread_1, thread_2};
    CHECK(argc == 2);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); // lets the tests' other children in under Yama
    int file = open(argv[1], O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(file >= 0 && ftruncate(file, THREADS * sizeof(struct books)) == 0);
    struct books *books =
        mmap(NULL, THREADS * sizeof *books, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(books != MAP_FAILED);
    // The first calls look the library up, which may allocate.
    heaptally_label_push("job", "none");
    heaptally_label_pop();
    puts("starting");
    fflush(stdout);
    for (int number = 0; number < THREADS; number++) {
        pthread_t thread;
        workers[number] = (struct worker){.books = &books[number], .seed = number + getpid()};
        CHECK(pthread_create(&thread, NULL, bodies[number], &workers[number]) == 0);
    }
    pause_at("running");
    _exit(0);
}
