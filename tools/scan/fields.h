// Names the field of a global that an offset falls in, from DWARF.
#pragma once

#include "tools/proc/symbols/finder.h"

// Lists a module's variables. With no debug information the list is empty.
struct fields *fields_open(struct finder *finder, struct module_files *files);
void fields_close(struct fields *fields); // accepts NULL

// "server.db" for the variable at `start` in the file. It stops at an array, a union, or a type of
// the standard library, whose insides would tell the user nothing. `fields` may be NULL. The
// caller frees the result.
char *fields_extend_name(const struct fields *fields, const char *variable, uint64_t start,
                         uint64_t offset);
