#include "tools/base/failure.h"

#include <stdarg.h>
#include <stdio.h>

static void describe(struct failure *failure, enum failure_cause cause, const char *format,
                     va_list arguments) {
    vsnprintf(failure->text, sizeof failure->text, format, arguments);
    failure->cause = cause;
}

bool fail(struct failure *failure, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    describe(failure, CAUSE_OTHER, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_because(struct failure *failure, enum failure_cause cause, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    describe(failure, cause, format, arguments);
    va_end(arguments);
    return false;
}
