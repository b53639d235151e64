#include "alloc/check/program_symbols.h"

#include "dump/runtime/runtime.h"
#include "sampler/os/loaded_symbols.h"
#include "sampler/os/pages.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// The kernel lets nobody cut a running program's file short, so it is safe to map.
struct mapped_file {
    const char *bytes;
    size_t size;
};

// NULL unless all of the part is in the file.
static const void *part_of(struct mapped_file file, uint64_t offset, uint64_t size) {
    return offset <= file.size && size <= file.size - offset ? file.bytes + offset : NULL;
}

static uint64_t find_in_table(struct mapped_file file, const Elf64_Shdr *table,
                              const Elf64_Shdr *strings, const char *name) {
    const Elf64_Sym *symbols = part_of(file, table->sh_offset, table->sh_size);
    const char *names = part_of(file, strings->sh_offset, strings->sh_size);
    size_t name_bytes = strlen(name) + 1;
    for (size_t i = 0; symbols && names && i < table->sh_size / sizeof *symbols; i++)
        if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && symbols[i].st_shndx != SHN_UNDEF &&
            symbols[i].st_name + name_bytes <= strings->sh_size &&
            memcmp(names + symbols[i].st_name, name, name_bytes) == 0)
            return symbols[i].st_value;
    return 0;
}

static uint64_t find_in_file(struct mapped_file file, const char *name) {
    const Elf64_Ehdr *header = part_of(file, 0, sizeof *header);
    const Elf64_Shdr *sections =
        header ? part_of(file, header->e_shoff, header->e_shnum * sizeof *sections) : NULL;
    for (size_t i = 0; sections && i < header->e_shnum; i++)
        if (sections[i].sh_type == SHT_SYMTAB && sections[i].sh_link < header->e_shnum)
            return find_in_table(file, &sections[i], &sections[sections[i].sh_link], name);
    return 0;
}

void *program_function(const char *name) {
    struct definition exported = program_definition(name);
    if (exported.module)
        return function_address(exported);
    int descriptor =
        (int)runtime_syscall(SYS_openat, AT_FDCWD, "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    size_t size = (size_t)runtime_syscall(SYS_lseek, descriptor, 0L, SEEK_END);
    char *bytes = pages_map_at(NULL, size, PROT_READ, MAP_PRIVATE, descriptor);
    runtime_syscall(SYS_close, descriptor);
    if (!bytes)
        return NULL;
    uint64_t in_file = find_in_file((struct mapped_file){bytes, size}, name);
    pages_unmap(bytes, size);
    return in_file ? (void *)(_r_debug.r_map->l_addr + in_file) : NULL;
}
