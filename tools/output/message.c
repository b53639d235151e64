#include "tools/output/message.h"

#include "tools/output/progress.h"
#include "tools/output/text.h"

#include <stdarg.h>
#include <stdlib.h>

static void print_message(const char *format, va_list arguments) {
    char text[8192];
    vsnprintf(text, sizeof text, format, arguments);
    char *safe = terminal_text(text);
    fflush(stdout);
    progress_clear();
    fprintf(stderr, "heaptally: %s\n", safe ? safe : "out of memory");
    free(safe);
}

void say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
}

bool complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
    return false;
}

void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
    exit(EXIT_ERROR);
}

void *or_die(void *allocation) {
    if (!allocation)
        die("out of memory");
    return allocation;
}

char *format_or_die(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return or_die(length < 0 ? NULL : text);
}
