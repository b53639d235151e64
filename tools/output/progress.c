#include "tools/output/progress.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { REDRAW_MS = 100, WIDTH = 78 };

static int64_t next_draw_ms;
static bool is_shown;

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void progress_show(const char *format, ...) {
    int64_t now = now_ms();
    if (now < next_draw_ms)
        return;
    bool is_first = next_draw_ms == 0;
    next_draw_ms = now + REDRAW_MS;
    if (is_first || !isatty(STDERR_FILENO))
        return;
    char line[WIDTH + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (char *c = line; *c; c++)
        if (*c < ' ' || *c > '~') // a name from a profile must not steer the terminal
            *c = '?';
    fprintf(stderr, "\r%s\033[K", line);
    is_shown = true;
}

void progress_clear(void) {
    if (!is_shown)
        return;
    fputs("\r\033[K", stderr);
    is_shown = false;
}
