#include "tools/analysis/names/demangle.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 // or libiberty declares its own
#include <libiberty/demangle.h>

#include "tools/base/memory.h"

// The demangler's stack use grows with the name, and back-references let a short name expand
// without end. A name that passes either limit is left mangled.
enum { MANGLED_MAX_BYTES = 8192, MAX_EXPANSION = 128 };

struct demangling {
    ARRAY(char) text; // ends with a NUL
    size_t limit;
    bool keeps_arguments; // of templates and functions
    jmp_buf give_up;
};

static void append(const char *piece, size_t size, void *context) {
    struct demangling *demangling = context;
    char *room = demangling->text.count + size <= demangling->limit
                     ? ARRAY_EXTEND(demangling->text, size)
                     : NULL;
    if (!room)
        longjmp(demangling->give_up, 1);
    memcpy(room - 1, piece, size);
}

static void restart(struct demangling *demangling) {
    demangling->text.count = 0;
    APPEND(demangling->text);
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// The length of a part that has brackets but is no argument list, or 0.
static size_t reserved_length(const char *name, const char *at) {
    static const char *const RESERVED[] = {
        "(anonymous namespace)",
        "operator()",
        "operator<=>",
        "operator<<",
        "operator<",
        "operator->",
        "operator>>",
        "operator>",
    };
    if (*at == 'o' && at > name && (isalnum((unsigned char)at[-1]) || at[-1] == '_'))
        return 0;
    for (size_t i = 0; (*at == 'o' || *at == '(') && i < COUNT_OF(RESERVED); i++)
        if (starts_with(at, RESERVED[i]))
            return strlen(RESERVED[i]);
    return 0;
}

// Removes what stands between a pair of brackets, with them.
static void strip_brackets(char *name, char open, char close) {
    char *end = name;
    size_t depth = 0;
    for (const char *at = name; *at;) {
        size_t length = reserved_length(name, at);
        bool is_bracket = !length && (*at == open || (*at == close && depth > 0));
        if (is_bracket && *at == open && depth++ == 0 && end > name && end[-1] == ' ')
            end--; // "operator<< <int>"
        else if (is_bracket && *at == close)
            depth--;
        length += !length;
        if (!is_bracket && depth == 0)
            end = (char *)memmove(end, at, length) + length;
        at += length;
    }
    *end = '\0';
}

// Removes, in place, the template arguments and parameters of a demangled C++ name.
static void strip_arguments(char *name) {
    strip_brackets(name, '<', '>');
    strip_brackets(name, '(', ')');
}

// Rust's older mangling is valid C++ mangling too, so it is tried first.
static bool demangle(struct demangling *demangling, const char *name) {
    size_t length = strlen(name);
    demangling->limit = MAX_EXPANSION * length;
    if (length > MANGLED_MAX_BYTES || !(starts_with(name, "_Z") || starts_with(name, "_R")))
        return false;
    if (setjmp(demangling->give_up))
        return false;
    restart(demangling);
    if (rust_demangle_callback(name, 0, append, demangling))
        return true;
    int options =
        DMGL_NO_RECURSE_LIMIT | (demangling->keeps_arguments ? DMGL_PARAMS | DMGL_ANSI : 0);
    restart(demangling);
    if (!cplus_demangle_v3_callback(name, options, append, demangling))
        return false;
    if (!demangling->keeps_arguments)
        strip_brackets(demangling->text.items, '<', '>');
    return true;
}

// Java's "Class.<init>", Go's generic methods and Rust's "<T as Trait>::f" are not C++.
static bool is_demangled_cxx(const char *name) {
    return (strstr(name, "::") || strpbrk(name, "<>")) && *name != '<' && !strstr(name, ".<") &&
           !strstr(name, "]).");
}

static profile_text readable_name(struct profile *profile, const struct profile_function *function,
                                  struct demangling *demangling) {
    profile_text text = function->name ? function->name : function->system_name;
    const char *name = profile_string(profile, text);
    if (demangle(demangling, name))
        return profile_intern(profile, demangling->text.items);
    char *copy = text == function->system_name && is_demangled_cxx(name) ? strdup(name) : NULL;
    if (copy)
        strip_arguments(copy);
    if (copy && *copy)
        text = profile_intern(profile, copy);
    free(copy);
    return text;
}

char *demangle_name(const char *name, bool keeps_arguments) {
    struct demangling demangling = {.keeps_arguments = keeps_arguments};
    if (demangle(&demangling, name))
        return demangling.text.items;
    free(demangling.text.items);
    return strdup(name);
}

void demangle_functions(struct profile *profile) {
    struct demangling demangling = {0};
    ARRAY_EACH (function, profile->functions) {
        profile_text name = readable_name(profile, function, &demangling);
        if (name != function->name && !function->system_name)
            function->system_name = function->name;
        function->name = name;
    }
    free(demangling.text.items);
}
