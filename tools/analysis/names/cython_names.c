// After its prefix, such a symbol has each scope as its length, its name and '_'. Then comes the
// function's name, with a counter before it: odd in a wrapper, even in a body, where 0 is left out,
// and none for `cdef`.
#include "tools/analysis/names/cython_names.h"

#include "tools/base/memory.h"

#include <ctype.h>
#include <string.h>

enum counter { COUNTER_ODD, COUNTER_EVEN, COUNTER_NONE };

static const struct {
    const char *prefix;
    enum counter counter;
} FORMS[] = {{"__pyx_pw_", COUNTER_ODD}, {"__pyx_pf_", COUNTER_EVEN}, {"__pyx_f_", COUNTER_NONE}};

// In a body, "4load_rows" could be the scope `load` and its first function. Classes are taken to
// start with a capital.
static bool is_scope(const char *name, size_t length, enum counter counter, bool is_in_module) {
    if (!length || strnlen(name, length + 2) < length + 2 || name[length] != '_')
        return false;
    if (!is_in_module || counter == COUNTER_NONE || isdigit((unsigned char)name[length + 1]))
        return true;
    return counter == COUNTER_EVEN && (length % 2 || isupper((unsigned char)*name));
}

static char *decode(const char *text, enum counter counter, const char *module) {
    char *result = calloc(strlen(text) + 1, 1), *end = result, *name;
    bool is_in_module = false;
    for (;;) {
        size_t length = strtoul(text, &name, 10);
        if (length > strlen(name) || !is_scope(name, length, counter, is_in_module))
            break;
        end = stpcpy(mempcpy(end, name, length), ".");
        if (!is_in_module && strncmp(name, module, length) == 0 && module[length] == '.') {
            is_in_module = true;
            end = result;
        }
        text = name + length + 1;
    }
    memcpy(end, name, strlen(name) + 1);
    return result;
}

char *cython_function_name(const char *symbol, const char *module) {
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        size_t length = strlen(FORMS[i].prefix);
        if (strncmp(symbol, FORMS[i].prefix, length) == 0 && isdigit((unsigned char)symbol[length]))
            return decode(symbol + length, FORMS[i].counter, module);
    }
    return NULL;
}

bool is_cython_helper(const char *symbol) {
    return strncmp(symbol, "__Pyx_", strlen("__Pyx_")) == 0;
}
