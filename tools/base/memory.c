#include "tools/base/memory.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>

#include "tools/base/message.h"
#include "tools/base/progress.h"

__attribute__((noreturn)) static void end_for_want_of_memory(void) {
    progress_clear();
    fputs("heaptally: out of memory\n", stderr); // `say` would allocate
    exit(EXIT_ERROR);
}

void *allocated(void *block) {
    if (!block)
        end_for_want_of_memory();
    return block;
}

void close_memory_stream(FILE *stream) {
    if (ferror(stream) || fclose(stream) != 0)
        end_for_want_of_memory();
}

// With --wrap=NAME, the linker sends calls of NAME to __wrap_NAME, and __real_NAME to libc's.
// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses)
#define WRAP(type, name, parameters, arguments)    \
    type __real_##name parameters;                 \
    type __wrap_##name parameters;                 \
    type __wrap_##name parameters {                \
        return allocated(__real_##name arguments); \
    }

// realloc returns NULL for a size of 0, which is no failure.
WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, (void *block, size_t size), (block, size ?: 1))
WRAP(void *, reallocarray, (void *block, size_t count, size_t size), (block, count ?: 1, size))
WRAP(char *, strdup, (const char *text), (text))
WRAP(char *, strndup, (const char *text, size_t size), (text, size))
WRAP(FILE *, open_memstream, (char **text, size_t *size), (text, size))

int __real_vasprintf(char **text, const char *format, va_list arguments);
int __wrap_vasprintf(char **text, const char *format, va_list arguments);
int __wrap_asprintf(char **text, const char *format, ...);

int __wrap_vasprintf(char **text, const char *format, va_list arguments) {
    int length = __real_vasprintf(text, format, arguments);
    allocated(length < 0 ? NULL : *text);
    return length;
}

int __wrap_asprintf(char **text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = __wrap_vasprintf(text, format, arguments);
    va_end(arguments);
    return length;
}

char *format_text(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    __wrap_vasprintf(&text, format, arguments);
    va_end(arguments);
    return text;
}

void *try_malloc(size_t size) {
    return __real_malloc(size);
}

__attribute__((constructor)) static void give_allocator_to_jansson(void) {
    json_set_alloc_funcs(__wrap_malloc, free);
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)
