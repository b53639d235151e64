// Whose code a frame of a Python program is, going by its file.
#pragma once

#include <stdbool.h>

enum python_origin {
    PYTHON_OWN,     // the program's script, or a module that is not installed
    PYTHON_PACKAGE, // an installed package, which may name a row as a native library may
    // The standard library, and packages such as numpy whose objects belong to whoever asked for
    // them. Rows pass over these, as they pass over std::vector.
    PYTHON_FOUNDATION,
};

enum python_origin python_origin_of(const char *source_path);

// The end of the path that tells the file from others: "app.py", or "cache/__init__.py".
const char *python_short_path(const char *source_path);

// Whether native code is CPython itself, by the base name of its module and by its own name, which
// may be empty. The name tells where the interpreter is linked into a larger program.
bool is_python_interpreter(const char *module, const char *function);
