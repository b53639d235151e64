// Has the trouble that its argument names, prints a line once that shows, and ends when its input
// does. A second argument makes it end at that point instead: exit, kill or fork.
#include "tests/hosts/host.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KIB = 1024, MIB = KIB * KIB, STEPS = 100, MOST_STEPS = 3000, ROWS = 1 << 20 };

void *table[2000], *history[MOST_STEPS * 20], *rows[ROWS], *tokens[ROWS / 32];
void *volatile latest;
char arena[512 * MIB];

NAMED static void *filled(void *block, size_t size) {
    return memset(block, 1, size);
}

NAMED static void load_table(void) {
    for (int i = 0; i < 2000; i++)
        table[i] = filled(malloc(10 * KIB), 10 * KIB);
}

NAMED static void lose(void) {
    for (int i = 0; i < 30; i++)
        latest = filled(malloc(10 * KIB), 10 * KIB); // the line that loses
}

NAMED static void remember(int step) {
    for (int i = 0; i < 20; i++)
        history[step * 20 + i] = filled(malloc(10 * KIB), 10 * KIB);
}

NAMED static void churn(void) {
    for (int i = 0; i < 50; i++)
        free(filled(malloc(10 * KIB), 10 * KIB));
}

NAMED static void map_more(void) {
    latest = filled(mmap(0, 256 * KIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                    256 * KIB);
}

NAMED static void *parse_row(void) {
    return filled(malloc(96), 96);
}

NAMED static void *keep_token(void) {
    return filled(malloc(90), 90);
}

NAMED static void fragment(int rows_per_token) {
    for (int i = 0; i < ROWS; i++) {
        rows[i] = parse_row();
        if (i % rows_per_token == 0)
            tokens[i / rows_per_token] = keep_token();
    }
    for (int i = 0; i < ROWS; i++)
        free(rows[i]);
}

NAMED static void export_all(void) {
    for (int i = 0; i < 1000; i++)
        rows[i] = filled(malloc(100 * KIB), 100 * KIB);
    for (int i = 0; i < 1000; i++)
        free(rows[i]);
}

struct node {
    char *text;
};

NAMED static char *copy_text(void) {
    return filled(malloc(10 * KIB), 10 * KIB);
}

NAMED static void open_cursor(void) {
    for (int i = 0; i < 30; i++) {
        struct node *node = calloc(1, 700);
        node->text = copy_text();
        latest = node;
    }
}

static void take_step(const char *trouble, int step) {
    churn();
    if (strcmp(trouble, "leaks") == 0) {
        lose();
        remember(step);
    } else if (strcmp(trouble, "mappings") == 0) {
        map_more();
    } else if (strcmp(trouble, "arena") == 0) {
        filled(arena + (size_t)step * 128 * KIB, 128 * KIB);
    } else if (strcmp(trouble, "cursors") == 0) {
        open_cursor();
    }
}

int main(int argc, char **argv) {
    const char *trouble = argv[1], *ending = argc > 2 ? argv[2] : "";
    if (strcmp(ending, "fork") == 0 && fork())
        return wait(NULL) < 0;
    load_table();
    if (strcmp(trouble, "fragments") == 0)
        fragment(128);
    if (strcmp(trouble, "spike") == 0)
        export_all();
    int ready_at = strcmp(trouble, "fragments") == 0 || strcmp(trouble, "spike") == 0 ? 0 : STEPS;
    for (int step = 0;; step++) {
        if (step == ready_at && strcmp(ending, "kill") == 0)
            raise(SIGKILL);
        if (step == ready_at && *ending)
            _exit(3);
        if (step == ready_at && (puts("ready") < 0 || fflush(stdout)))
            return 1;
        if (ready_at && step < MOST_STEPS)
            take_step(trouble, step);
        if (poll(&(struct pollfd){*ending ? -1 : STDIN_FILENO, POLLIN, 0}, 1, 10) > 0)
            break;
    }
    return 0;
}
