// exec ends the program in an ordinary way, with no exit handlers, so its ledger file has to go.
#include "alloc/base/hook.h"
#include "alloc/base/ledger_file_life.h"
#include "alloc/hooks/ending.h"

#include <stdarg.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators and lists
#define REPLACES_PROGRAM(name, parameters, arguments) \
    HOOK(int, name, parameters) {                     \
        ending_yield();                               \
        bool had_file = ledger_file_life_stop();      \
        int result = NEXT(name) arguments;            \
        if (had_file)                                 \
            ledger_file_life_resume();                \
        return result;                                \
    }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
REPLACES_PROGRAM(execve, (const char *path, char *const words[], char *const variables[]),
                 (path, words, variables))
REPLACES_PROGRAM(execv, (const char *path, char *const words[]), (path, words))
REPLACES_PROGRAM(execvp, (const char *name, char *const words[]), (name, words))
REPLACES_PROGRAM(execvpe, (const char *name, char *const words[], char *const variables[]),
                 (name, words, variables))
REPLACES_PROGRAM(fexecve, (int file, char *const words[], char *const variables[]),
                 (file, words, variables))
REPLACES_PROGRAM(execveat,
                 (int folder, const char *path, char *const words[], char *const variables[], int flags),
                 (folder, path, words, variables, flags))
// clang-format on

// The C library's own list forms would not come through the hooks above.
static int exec_list(int (*exec)(const char *, char *const[], char *const[]), const char *program,
                     const char *first, va_list rest, bool ends_with_variables) {
    size_t count = 0;
    va_list counting;
    va_copy(counting, rest);
    for (const char *word = first; word; word = va_arg(counting, const char *))
        count++;
    va_end(counting);
    char *words[count + 1];
    words[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        words[i] = va_arg(rest, char *);
    return exec(program, words, ends_with_variables ? va_arg(rest, char **) : environ);
}

#define EXEC_LIST(name, exec, ends_with_variables)                               \
    HOOK(int, name, (const char *program, const char *first, ...)) {             \
        va_list rest;                                                            \
        va_start(rest, first);                                                   \
        int result = exec_list(exec, program, first, rest, ends_with_variables); \
        va_end(rest);                                                            \
        return result;                                                           \
    }
EXEC_LIST(execl, execve, false)
EXEC_LIST(execle, execve, true)
EXEC_LIST(execlp, execvpe, false)
