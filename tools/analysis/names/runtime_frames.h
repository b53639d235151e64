// Whose code a frame is, in a program that runs on node, the JVM or another language's runtime.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum generated_origin {
    GENERATED_UNKNOWN,
    GENERATED_RUNTIME,  // a stub, or the interpreter
    GENERATED_STANDARD, // a function of the language's own library
    GENERATED_PACKAGE,
    GENERATED_OWN,
};

// By the name that a perf map gives it.
enum generated_origin generated_origin_of(const char *name);

// The file and line in such a name of node's, or NULL. The caller frees the text.
char *script_file_in(const char *name, int64_t *line);

// node or the JVM itself, by the base name of a file.
bool is_generating_runtime(const char *module);

// An interpreter whose own frames cannot be read.
struct unread_language {
    const char *module; // how the base name of its file starts, after any "lib"
    const char *note;   // says so, and what would help
};

// NULL for any other module.
const struct unread_language *unread_language_of(const char *module);
