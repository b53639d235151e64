// Cython compiles a Python function to C functions, whose names spell out its own.
#pragma once

#include <stdbool.h>

// "Index.grow" for __pyx_pw_4shop_5Index_3grow in shop.cpython-311.so. NULL for any other kind of
// symbol. The caller frees it.
char *cython_function_name(const char *symbol, const char *module);

// A function that Cython adds to every module, and that stands for none of the user's.
bool is_cython_helper(const char *symbol);
