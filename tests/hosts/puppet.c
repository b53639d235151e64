// Does what each line of its input says, and answers with a number: its pid, unless noted.
// Between lines it allocates nothing, so its heap is known exactly.
#define HEAPTALLY_OPTIONAL
#include "heaptally.h"
#include "host.h"

#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096

struct blocks {
    void *items[1 << 16];
    size_t count;
};

static struct blocks firsts, seconds;
static char *program;

NAMED static void hold_first(size_t count, size_t size) {
    while (count--)
        firsts.items[firsts.count++] = keep(malloc(size));
}

NAMED static void hold_second(size_t count, size_t size) {
    while (count--)
        seconds.items[seconds.count++] = keep(malloc(size));
}

static void release(struct blocks *blocks, size_t count) {
    while (count-- && blocks->count)
        free(blocks->items[--blocks->count]);
}

NAMED static void churn(size_t count, size_t size) {
    while (count--)
        free(keep(malloc(size)));
}

// Each path has a stack of its own.
NAMED static void branch(size_t path, size_t size) {
    if (path < 2) {
        hold_second(1, size);
    } else if (path % 2) {
        branch(path / 2, size);
        keep(&firsts);
    } else {
        branch(path / 2, size);
        keep(&seconds);
    }
}

NAMED static void branch_below(size_t frames, size_t path, size_t size) {
    if (frames)
        branch_below(frames - 1, path, size);
    else
        branch(path, size);
    keep(&firsts);
}

static void kill_self(int number) {
    (void)number;
    raise(SIGKILL);
}

// realloc's copy meets an unreadable page half-way, so the kill comes inside the call.
NAMED static void die_in_realloc(size_t size) {
    char *buffer = keep(aligned_alloc(PAGE, size));
    hold_first(1, size); // stands in the way of growing in place
    signal(SIGSEGV, kill_self);
    CHECK(mprotect(buffer + size / 2, PAGE, PROT_NONE) == 0);
    free(keep(realloc(buffer, size * 16)));
}

static void answer(long number) {
    char line[32];
    int length = snprintf(line, sizeof line, "%ld\n", number);
    CHECK(write(STDOUT_FILENO, line, length) == length);
}

static void deadlock(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    pthread_mutex_lock(&lock);
    answer(getpid());
    pthread_mutex_lock(&lock);
}

// The child takes the input over. The parent answers when the child has ended.
static void fork_and_wait(void) {
    pid_t child = fork();
    CHECK(child >= 0);
    if (child)
        CHECK(waitpid(child, NULL, 0) == child);
}

// Runs short-lived programs in each of the usual ways.
static void run_children(size_t count) {
    char *argv[] = {"true", NULL};
    while (count--) {
        pid_t child = fork();
        if (child == 0)
            _exit(execvp(argv[0], argv));
        CHECK(waitpid(child, NULL, 0) == child);
        if ((child = fork()) == 0)
            _exit(execle("/bin/true", argv[0], NULL, (char *[]){NULL}));
        CHECK(waitpid(child, NULL, 0) == child);
        if ((child = fork()) == 0)
            _exit(execl("/no/such/program", argv[0], NULL));
        CHECK(waitpid(child, NULL, 0) == child);
        // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): real hosts call it
        if ((child = vfork()) == 0) {
            execv("/bin/true", argv);
            _exit(1);
        }
        CHECK(waitpid(child, NULL, 0) == child);
        CHECK(posix_spawnp(&child, argv[0], NULL, NULL, argv, environ) == 0);
        CHECK(waitpid(child, NULL, 0) == child);
        CHECK(system("true | cat") == 0);
    }
}

static void *obey(void *unused);

static void end_main_thread(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, obey, NULL) == 0);
    pthread_exit(NULL);
}

static bool change_heap(const char *verb, size_t count, size_t size) {
    if (strcmp(verb, "first") == 0)
        hold_first(count, size);
    else if (strcmp(verb, "second") == 0)
        hold_second(count, size);
    else if (strcmp(verb, "free_first") == 0)
        release(&firsts, count);
    else if (strcmp(verb, "free_second") == 0)
        release(&seconds, count);
    else if (strcmp(verb, "churn") == 0)
        churn(count, size);
    else if (strcmp(verb, "stacks") == 0)
        for (size_t path = count; path < 2 * count; path++)
            branch(path, size);
    else if (strcmp(verb, "deep_stacks") == 0)
        for (size_t path = count; path < 2 * count; path++)
            branch_below(200, path, size);
    else
        return false;
    return true;
}

// Allocates and frees once under each of `count` labels that are never used again.
static void serve_requests(size_t count, size_t size) {
    static size_t next_id;
    while (count--) {
        char id[24];
        snprintf(id, sizeof id, "%zu", next_id++);
        HEAPTALLY_LABEL_SCOPE("request", id);
        churn(1, size);
    }
}

static bool change_labels(const char *verb, size_t count, size_t size) {
    if (strcmp(verb, "label") == 0)
        CHECK(heaptally_label_push("tenant", "acme") == 0);
    else if (strcmp(verb, "unlabel") == 0)
        heaptally_label_pop();
    else if (strcmp(verb, "requests") == 0)
        serve_requests(count, size);
    else
        return false;
    return true;
}

static bool change_process(const char *verb, size_t count) {
    if (strcmp(verb, "fork") == 0)
        fork_and_wait();
    else if (strcmp(verb, "children") == 0)
        run_children(count);
    else if (strcmp(verb, "exec") == 0)
        execl(program, program, NULL);
    else if (strcmp(verb, "failed_exec") == 0)
        CHECK(execl("/no/such/program", program, NULL) == -1);
    else if (strcmp(verb, "exit") == 0)
        exit(0);
    else if (strcmp(verb, "_exit") == 0)
        _exit(0);
    else if (strcmp(verb, "quick_exit") == 0)
        quick_exit(0);
    else if (strcmp(verb, "daemon") == 0)
        CHECK(daemon(1, 1) == 0);
    else if (strcmp(verb, "setuid") == 0)
        CHECK(setuid(count) == 0);
    else if (strcmp(verb, "abort") == 0)
        abort();
    else if (strcmp(verb, "die_in_realloc") == 0)
        die_in_realloc(count);
    else if (strcmp(verb, "deadlock") == 0)
        deadlock();
    else if (strcmp(verb, "end_main_thread") == 0)
        end_main_thread();
    else
        return false;
    return true;
}

static void *obey(void *unused) {
    char line[64], verb[64];
    answer(getpid());
    while (fgets(line, sizeof line, stdin)) {
        size_t count = 0, size = 0;
        CHECK(sscanf(line, "%63s %zu %zu", verb, &count, &size) >= 1);
        bool asks_rate = strcmp(verb, "rate") == 0;
        CHECK(asks_rate || change_heap(verb, count, size) || change_labels(verb, count, size) ||
              change_process(verb, count));
        answer(asks_rate ? (long)heaptally_rate() : getpid());
    }
    return unused;
}

int main(int argc, char **argv) {
    (void)argc;
    program = argv[0];
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); // lets the tests' other children in under Yama
    setvbuf(stdin, NULL, _IONBF, 0);
    obey(NULL);
    return 0;
}
