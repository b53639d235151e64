#include "tools/proc/symbols/dwarf_file.h"

#include "tools/proc/symbols/packed_sections.h"

#include <elfutils/libdwelf.h>

static Dwarf *open_dwarf(struct object_file *file) {
    return object_file_unpack_zstd(file) ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
}

bool dwarf_file_open(struct dwarf_file *debug, struct finder *finder, struct object_file *file) {
    *debug = (struct dwarf_file){0};
    if (!object_file_has_dwarf(file))
        return false;
    Dwarf_CU *first_unit;
    debug->dwarf = open_dwarf(file);
    if (!debug->dwarf ||
        dwarf_get_units(debug->dwarf, NULL, &first_unit, NULL, NULL, NULL, NULL) != 0) {
        debug->problem = "has debug sections that are damaged, or packed in an unknown way";
        return false;
    }
    // Left to itself, libdw would open dwz's shared file by name and not check its build id.
    const char *name;
    const void *id;
    ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(debug->dwarf, &name, &id);
    if (id_size == 0)
        return true;
    char build_id[BUILD_ID_HEX_SIZE];
    build_id_to_hex(id, id_size, build_id);
    if (id_size > 0 && finder_open_shared_dwarf(finder, file, name, build_id, &debug->shared_file))
        debug->shared = open_dwarf(&debug->shared_file);
    if (!debug->shared)
        debug->problem = "needs the file that its .gnu_debugaltlink names";
    dwarf_setalt(debug->dwarf, debug->shared);
    return debug->shared != NULL;
}

void dwarf_file_close(struct dwarf_file *debug) {
    dwarf_end(debug->dwarf);
    dwarf_end(debug->shared);
    object_file_close(&debug->shared_file);
}
