#include "tools/base/message.h"

#include "tools/base/progress.h"
#include "tools/base/text.h"

#include <stdarg.h>
#include <stdlib.h>

static void print_message(const char *format, va_list arguments) {
    char text[8192];
    vsnprintf(text, sizeof text, format, arguments);
    char *safe = terminal_text(text);
    fflush(stdout);
    progress_clear();
    fprintf(stderr, "heaptally: %s\n", safe);
    free(safe);
}

void say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
}

void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
    exit(EXIT_ERROR);
}
