// A master and its workers, whose heaps are known exactly. Each line of input is one order, and is
// answered with a pid once it has been carried out:
//     spawn                    the master forks a worker, and answers with the worker's pid
//     N hold|churn COUNT SIZE  worker N, counted from 1, or the master for 0, allocates
//     N drop COUNT             it frees that many of the objects that it holds, the newest first
//     N lose COUNT             it forgets them, and does not free them
//     N map COUNT SIZE         it maps memory
//     N exit|kill|dump         it ends, or writes a dump
#define HEAPTALLY_OPTIONAL
#include "heaptally.h"
#include "host.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_WORKERS = 64, MOST_OBJECTS = 1 << 18 };

struct order {
    char verb[16];
    size_t count, size;
};

static void *held[MOST_OBJECTS];
static size_t held_count;

NAMED static void master_holds(size_t size) {
    held[held_count++] = keep(malloc(size));
}

NAMED static void worker_holds(size_t size) {
    held[held_count++] = keep(malloc(size));
}

NAMED static void churn(size_t size) {
    free(keep(malloc(size)));
}

NAMED static void map_pages(size_t size) {
    CHECK(mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

static void obey(struct order order, void (*hold)(size_t)) {
    if (strcmp(order.verb, "exit") == 0)
        exit(0);
    if (strcmp(order.verb, "kill") == 0)
        raise(SIGKILL);
    if (strcmp(order.verb, "dump") == 0)
        CHECK(heaptally_dump(NULL) == 0);
    while (order.count--) {
        if (strcmp(order.verb, "drop") == 0)
            free(held[--held_count]);
        else if (strcmp(order.verb, "lose") == 0)
            held[--held_count] = NULL;
        else if (strcmp(order.verb, "map") == 0)
            map_pages(order.size);
        else
            (strcmp(order.verb, "hold") == 0 ? hold : churn)(order.size);
    }
}

struct worker {
    pid_t pid;
    int orders, answers;
};

static struct worker spawn(void) {
    int orders[2], answers[2];
    CHECK(pipe(orders) == 0 && pipe(answers) == 0);
    pid_t pid = fork();
    CHECK(pid >= 0);
    char done = 0;
    if (pid == 0) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); // lets the tests' other children in under Yama
        for (struct order order;
             write(answers[1], &done, 1) == 1 && read(orders[0], &order, sizeof order) > 0;)
            obey(order, worker_holds);
        _exit(0);
    }
    close(orders[0]);
    close(answers[1]);
    CHECK(read(answers[0], &done, 1) == 1);
    return (struct worker){pid, orders[1], answers[0]};
}

static void pass_on(struct order order, const struct worker *worker) {
    char done;
    CHECK(write(worker->orders, &order, sizeof order) == sizeof order);
    if (read(worker->answers, &done, 1) == 0)
        CHECK(waitpid(worker->pid, NULL, 0) == worker->pid);
}

int main(void) {
    static struct worker workers[MOST_WORKERS];
    size_t worker_count = 1;
    char line[80];
    workers[0].pid = getpid();
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    setvbuf(stdin, NULL, _IONBF, 0);
    setvbuf(stdout, NULL, _IONBF, 0);
    for (size_t whom = 0;
         printf("%d\n", workers[whom].pid) > 0 && fgets(line, sizeof line, stdin);) {
        struct order order = {0};
        if (sscanf(line, "%zu %15s %zu %zu", &whom, order.verb, &order.count, &order.size) < 2)
            workers[whom = worker_count++] = spawn();
        else if (whom == 0)
            obey(order, master_holds);
        else
            pass_on(order, &workers[whom]);
    }
    return 0;
}
