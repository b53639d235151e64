// One function fills GLib's pools and empties them again. Another loses what it takes from them.
#include "tests/hosts/host.h"

#include <stdio.h>
#include <unistd.h>

void *g_list_prepend(void *list, void *item);
void g_list_free(void *list);

static void *volatile latest;

NAMED static void scratch(void) {
    void *list = NULL;
    for (int i = 0; i < 10000; i++)
        list = g_list_prepend(list, NULL);
    g_list_free(list);
}

NAMED static void track(void) {
    for (int i = 0; i < 5000; i++)
        latest = g_list_prepend(NULL, NULL);
}

int main(void) {
    for (int step = 0; step < 100; step++, usleep(5000)) {
        scratch();
        track();
    }
    puts("ready");
    fflush(stdout);
    return getchar() != EOF;
}
