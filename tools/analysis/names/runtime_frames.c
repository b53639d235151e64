#include "tools/analysis/names/runtime_frames.h"

#include "dump/base/count_of.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define NOT_SHOWN(language) language "'s own frames are not shown, so rows name the interpreter. "

static const struct unread_language UNREAD_LANGUAGES[] = {
    {"ruby", NOT_SHOWN("Ruby") "ObjectSpace.trace_object_allocations_start, with "
                               "ObjectSpace.dump_all, gives Ruby's lines."},
    {"php",
     NOT_SHOWN("PHP") "USE_ZEND_ALLOC=0 brings its objects into the profile, and the memprof "
                      "extension gives PHP's functions."},
    {"perl", NOT_SHOWN("Perl") "Devel::MAT shows which variable holds the memory."},
    {"lua", NOT_SHOWN("Lua") "collectgarbage(\"count\") around a suspect shows what it keeps."},
};

static bool matches(const char *text, const char *pattern) {
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

// node writes "handle /srv/app.js:3:10", and the JVM "void shop.Cart.add(int)".
enum generated_origin generated_origin_of(const char *name) {
    if (matches(name, "@(Builtin|BytecodeHandler|Stub|RegExp):*") ||
        matches(name, "@(Interpreter|StubRoutines|I2C/C2I)*"))
        return GENERATED_RUNTIME;
    if (matches(name, "*:[0-9]*"))
        return matches(name, "?(* )node:*")     ? GENERATED_STANDARD
               : strstr(name, "/node_modules/") ? GENERATED_PACKAGE
                                                : GENERATED_OWN;
    const char *method = strchr(name, ' ');
    if (!method || !matches(method, " [! (]*.*(*)*"))
        return GENERATED_UNKNOWN;
    return matches(method, " @(java|javax|jdk|sun|com.sun).*") ? GENERATED_STANDARD : GENERATED_OWN;
}

char *script_file_in(const char *name, int64_t *line) {
    const char *path = strchr(name, '/');
    if (!path || !matches(name, "?(* )?(file://)/*:[0-9]*"))
        return NULL;
    path += strspn(path, "/") - 1;
    size_t length = strcspn(path, ":");
    *line = strtoll(path + length + 1, NULL, 10);
    return strndup(path, length);
}

bool is_generating_runtime(const char *module) {
    return strcmp(module, "node") == 0 ||
           strncmp(module, "libnode.so", strlen("libnode.so")) == 0 ||
           strcmp(module, "libjvm.so") == 0;
}

const struct unread_language *unread_language_of(const char *module) {
    module += strncmp(module, "lib", strlen("lib")) == 0 ? strlen("lib") : 0;
    for (size_t i = 0; i < COUNT_OF(UNREAD_LANGUAGES); i++) {
        size_t length = strlen(UNREAD_LANGUAGES[i].module);
        if (strncmp(module, UNREAD_LANGUAGES[i].module, length) == 0 &&
            matches(module + length, "?(jit|-fpm|-cgi)?([-.0-9]*)"))
            return &UNREAD_LANGUAGES[i];
    }
    return NULL;
}
