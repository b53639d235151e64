// The name of a program or a machine, as a part of a file's name. It neither allocates nor locks.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { LONGEST_NAME_PART = 128 };

// Control characters would reach the terminal or script of whoever lists the directory. They become
// '_', as does a slash. UTF-8 has 32 more of them, from C2 80 to C2 9F.
static inline void file_name_part(char part[LONGEST_NAME_PART + 1], const char *name) {
    size_t length = 0;
    for (const unsigned char *at = (const void *)name; *at && length < LONGEST_NAME_PART; at++) {
        bool is_wide_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f;
        bool is_unsafe = is_wide_control || *at < ' ' || *at == 0x7f || *at == '/';
        part[length++] = (char)(is_unsafe ? '_' : *at);
        at += is_wide_control;
    }
    part[length] = '\0';
}
