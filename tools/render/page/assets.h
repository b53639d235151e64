// The files of tools/render/web/, built into the command by embed.py.
#pragma once

#include <stddef.h>

struct asset {
    const char *name; // NULL ends the list
    const unsigned char *bytes;
    size_t size;
};

extern const struct asset ASSETS[];
