#include "tools/launch/habits.h"

#include "dump/base/go_runtime.h"

#include <fnmatch.h>
#include <gelf.h>
#include <string.h>

// With these a program can take a signal, or bring in other code that might.
static const char *const TELLING_IMPORTS[] = {
    "*sigaction",      "*signal", "sigset",     "sig*wait*", "signalfd", "*sigprocmask",
    "pthread_sigmask", "syscall", "*exec[lv]*", "dl*open",   NULL,
};

// These take no signal unless they are asked to.
static const char *const QUIET_LIBRARIES[] = {
    "libc.so*",      "libm.so*",     "libdl.so*",     "libpthread.so*",   "librt.so*",
    "libstdc++.so*", "libgcc_s.so*", "ld-linux*.so*", "libheaptally.so*", NULL,
};

static bool is_among(const char *name, const char *const *patterns) {
    for (; name && *patterns; patterns++)
        if (fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

static void read_symbols(Elf *elf, Elf_Data *data, size_t strings, struct habits *habits) {
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(data, index, &symbol); index++) {
        const char *name = elf_strptr(elf, strings, symbol.st_name);
        if (name && strcmp(name, GO_RUNTIME_SYMBOL) == 0)
            habits->exits_unseen = true;
        if (habits->exits_unseen ||
            (symbol.st_shndx == SHN_UNDEF && is_among(name, TELLING_IMPORTS)))
            habits->leaves_signals_alone = false;
    }
}

static void read_libraries(Elf *elf, Elf_Data *data, size_t strings, struct habits *habits) {
    GElf_Dyn entry;
    for (int index = 0; gelf_getdyn(data, index, &entry); index++)
        if (entry.d_tag == DT_NEEDED &&
            !is_among(elf_strptr(elf, strings, entry.d_un.d_val), QUIET_LIBRARIES))
            habits->leaves_signals_alone = false;
}

struct habits read_habits(int file) {
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
    struct habits habits = {.leaves_signals_alone = true};
    bool has_symbols = false;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        has_symbols |= header.sh_type == SHT_DYNSYM;
        if (header.sh_type == SHT_DYNSYM)
            read_symbols(elf, elf_getdata(section, NULL), header.sh_link, &habits);
        else if (header.sh_type == SHT_DYNAMIC)
            read_libraries(elf, elf_getdata(section, NULL), header.sh_link, &habits);
    }
    elf_end(elf);
    habits.leaves_signals_alone &= has_symbols;
    return habits;
}
