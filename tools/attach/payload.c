#include "tools/attach/payload.h"

#include "dump/base/count_of.h"
#include "tools/proc/symbols/object_file.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef UNWIND_LIBRARY_PREFIX // see packaging/archive.sh
#define UNWIND_LIBRARY_PREFIX ""
#endif
#define UNWINDER UNWIND_LIBRARY_PREFIX "libunwind-x86_64.so.8"
// This replaces the "lib" in the names of the copies. Otherwise a program that loads liblzma later
// would get ours, which may be of another version than its own.
#define PRIVATE_PREFIX "ht_"

static bool is_glibcs(const char *name) {
    static const char *const NAMES[] = {"libc.so", "libm.so", "libdl.so", "libpthread.so", "ld-"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (strncmp(name, NAMES[i], strlen(NAMES[i])) == 0)
            return true;
    return false;
}

// It is mapped privately, so its bytes can be changed.
static Elf *map_file(const char *path, struct attach_file *file) {
    struct stat status;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return NULL;
    file->size = status.st_size;
    file->bytes = mmap(NULL, file->size, PROT_READ | PROT_WRITE, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    elf_version(EV_CURRENT);
    return file->bytes == MAP_FAILED ? NULL : elf_memory(file->bytes, file->size);
}

// Adds a library after those that it needs, which are few.
// NOLINTNEXTLINE(misc-no-recursion)
static bool add_library(struct attach_files *payload, const char *name, struct failure *failure) {
    for (size_t i = 1; i < payload->count; i++)
        if (strcmp(payload->files[i].name, name) == 0)
            return true;
    struct link_map *module;
    struct attach_file file = {0};
    snprintf(file.name, sizeof file.name, "%s", name);
    void *handle = dlopen(name, RTLD_LAZY | RTLD_LOCAL); // the loader knows where to find it
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &module) != 0)
        return fail(failure, "%s", dlerror());
    struct object_file object = {.elf = map_file(module->l_name, &file)};
    if (!object.elf)
        return fail(failure, "%s cannot be read", module->l_name);
    Elf_Scn *dynamic = object_file_section(&object, SHT_DYNAMIC);
    GElf_Shdr header, names;
    GElf_Dyn entry;
    if (!gelf_getshdr(dynamic, &header) ||
        !gelf_getshdr(elf_getscn(object.elf, header.sh_link), &names))
        return fail(failure, "%s has no section headers", module->l_name);
    for (int i = 0; gelf_getdyn(elf_getdata(dynamic, NULL), i, &entry); i++) {
        const char *other = entry.d_tag == DT_NEEDED || entry.d_tag == DT_SONAME
                                ? elf_strptr(object.elf, header.sh_link, entry.d_un.d_val)
                                : NULL;
        if (!other || is_glibcs(other))
            continue;
        if (entry.d_tag == DT_NEEDED && !add_library(payload, other, failure))
            return false;
        memcpy(file.bytes + names.sh_offset + entry.d_un.d_val, PRIVATE_PREFIX,
               strlen(PRIVATE_PREFIX));
    }
    if (payload->count == MOST_ATTACH_FILES)
        return fail(failure, UNWINDER " needs too many other libraries");
    payload->files[payload->count++] = file;
    return true;
}

bool attach_files_read(struct attach_files *payload, const char *library, struct failure *failure) {
    *payload = (struct attach_files){.count = 1};
    return map_file(library, &payload->files[0]) ? add_library(payload, UNWINDER, failure)
                                                 : fail(failure, "%s cannot be read", library);
}
