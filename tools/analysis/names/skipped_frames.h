// What reports pass over on their way to the first frame that is the user's own.
#pragma once

#include <stdbool.h>

// A function that only allocates for its caller, and never calls the user's code.
bool is_allocation_wrapper(const char *name);
// Most likely such a function of the program's own: safe_malloc, say.
bool is_named_like_malloc(const char *name);
// A function of a language's standard library, whatever return type or leading '<' its name has.
bool is_standard_library_function(const char *name);
// The C or C++ runtime, the loader or an allocator, by the base name of its file.
bool is_runtime_module(const char *file_name);
// Any library or plugin, as against a program's executable, by the same.
bool is_shared_library(const char *file_name);
// Whether the path of a module, or of a source file, is where packages are installed.
bool is_installed(const char *module_path);
bool is_installed_source(const char *source_path);
// A function that starts every program, thread or import, and so tells nothing in a chain.
bool is_start_up_frame(const char *name);

// Removes, in place, what differs between builds: a compiler's clone suffix, and Rust's hash.
void strip_build_suffixes(char *name);
