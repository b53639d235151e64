// A heap of many distinct stacks, dumped many times or shared by many forked workers.
// Usage: many_dumps dumps COUNT, which writes them here, or many_dumps workers COUNT, which prints
// a line when they are ready and ends with its input.
#define HEAPTALLY_OPTIONAL
#include <heaptally.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STACKS 3000
#define DEPTH 20
#define OBJECT_BYTES 32768

static void *(*const STEPS[8])(unsigned, int);

#define STEP(n)                                                                                  \
    static __attribute__((noinline)) void *step_##n(unsigned path, int depth) {                  \
        void *volatile object =                                                                  \
            depth ? STEPS[(path + depth) % 8](path / 4, depth - 1) : malloc(OBJECT_BYTES + (n)); \
        return object;                                                                           \
    }
// clang-format off
STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7)
static void *(*const STEPS[8])(unsigned, int) = {step_0, step_1, step_2, step_3,
                                                 step_4, step_5, step_6, step_7};
// clang-format on

static void *live[STACKS];

static void *allocate_from(unsigned stack) {
    return step_0(stack * 2654435761u, DEPTH);
}

// Between dumps, a twentieth of the objects are replaced, and a few leak.
static void write_dumps(int count) {
    for (int number = 0; number < count; number++) {
        for (int i = 0; i < STACKS / 20; i++) {
            int stack = (int)(random() % STACKS);
            if (i >= 3)
                free(live[stack]);
            live[stack] = allocate_from(stack);
        }
        char name[32];
        snprintf(name, sizeof name, "%05d.pb.gz", number);
        heaptally_dump(name);
    }
}

static void keep_workers(int count) {
    int ready[2];
    char byte;
    if (pipe(ready) != 0)
        abort();
    for (int worker = 0; worker < count; worker++)
        if (fork() == 0) {
            for (int i = 0; i < STACKS / 10; i++)
                live[i] = allocate_from(worker * STACKS + i);
            close(ready[1]);
            _exit(read(STDIN_FILENO, &byte, 1) != 0);
        }
    close(ready[1]);
    if (read(ready[0], &byte, 1) != 0)
        abort();
    puts("ready");
    fflush(stdout);
    getchar();
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    for (int stack = 0; stack < STACKS; stack++)
        live[stack] = allocate_from(stack);
    (strcmp(argv[1], "dumps") == 0 ? write_dumps : keep_workers)(atoi(argv[2]));
    return 0;
}
