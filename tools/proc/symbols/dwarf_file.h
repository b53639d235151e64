// A file's DWARF, together with the part that dwz moved into a shared file.
#pragma once

#include "tools/proc/symbols/finder.h"

#include <elfutils/libdw.h>

struct dwarf_file {
    Dwarf *dwarf, *shared;
    struct object_file shared_file;
    const char *problem; // NULL, or why DWARF that is there cannot be read: "needs the file..."
};

// False if there is none that can be read. `debug` needs dwarf_file_close whatever the result.
bool dwarf_file_open(struct dwarf_file *debug, struct finder *finder, struct object_file *file);
void dwarf_file_close(struct dwarf_file *debug);
