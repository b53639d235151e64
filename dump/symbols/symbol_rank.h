// Of several names for one function, the one that programs call it by: strdup, not __strdup.
// A dump and `heaptally symbolize` choose alike, so that their rows can be compared.
#pragma once

#include <elf.h>
#include <stdbool.h>

// Higher is better, and none is 0. Only the first two bytes of the name are read.
static inline unsigned symbol_rank(const Elf64_Sym *symbol, const char *name) {
    bool is_reserved = name[0] == '_' && name[1] != 'Z' && name[1] != 'R';
    unsigned binding = ELF64_ST_BIND(symbol->st_info);
    return binding == STB_LOCAL ? 1 + !is_reserved : 3 + 2 * !is_reserved + (binding == STB_GLOBAL);
}
