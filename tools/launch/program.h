// Tells from a program's file whether the loader will preload the library into it.
#pragma once

#include <limits.h>
#include <stdbool.h>

struct program {
    char path[PATH_MAX];  // of the file that will run: for a script, its interpreter
    const char *obstacle; // NULL, or why it will not be profiled: "is statically linked..."
    bool rejects_library; // the loader would complain, or refuse to start it
    bool is_go;
};

// Searches PATH as a shell does. False if there is no such program that this user may run.
bool inspect_program(const char *name, struct program *program);
