#include "tools/base/progress.h"

#include "dump/base/clock.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#define REDRAW_NS (100 * NS_PER_MS)
#define WIDTH 78

static _Thread_local uint64_t next_draw_ns;
static _Thread_local progress_listener *listener;
static _Thread_local void *listener_context;
static bool is_shown, is_off;

void progress_divert(progress_listener *new_listener, void *context) {
    listener = new_listener;
    listener_context = context;
}

void progress_show(const char *format, ...) {
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (now_ns < next_draw_ns)
        return;
    bool is_first = next_draw_ns == 0;
    next_draw_ns = now_ns + REDRAW_NS;
    if (!listener && (is_first || is_off || !isatty(STDERR_FILENO)))
        return;
    char line[WIDTH + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (char *c = line; *c; c++)
        if (*c < ' ' || *c > '~') // a name from a profile must not steer the terminal
            *c = '?';
    if (listener) {
        listener(listener_context, line);
        return;
    }
    fprintf(stderr, "\r%s\033[K", line);
    is_shown = true;
}

void progress_clear(void) {
    if (!is_shown)
        return;
    fputs("\r\033[K", stderr);
    is_shown = false;
}

void progress_turn_off(void) {
    is_off = true;
}
