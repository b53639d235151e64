#include "tools/record/code_map.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dump/memory/map_areas.h"
#include "tools/base/memory.h"

static const char VDSO[] = "[vdso]", DELETED[] = " (deleted)";

size_t undeleted_length(const char *path) {
    size_t length = strlen(path), suffix = strlen(DELETED);
    return length > suffix && strcmp(path + length - suffix, DELETED) == 0 ? length - suffix
                                                                           : length;
}

static struct code_file *find_file(code_file_list *files, const char *path, uint64_t inode) {
    size_t length = undeleted_length(path);
    ARRAY_EACH (known, *files)
        if ((*known)->inode == inode && strncmp((*known)->path, path, length) == 0 &&
            !(*known)->path[length])
            return *known;
    struct code_file *file = calloc(1, sizeof *file);
    *file = (struct code_file){.path = strndup(path, length), .inode = inode};
    return *APPEND(*files) = file;
}

void code_map_add(struct code_map *map, struct code_mapping mapping, const char *path,
                  uint64_t inode) {
    // A compiler at run time may keep its code in shared memory, which has an inode.
    bool is_file = inode && strncmp(path, "/memfd:", 7) != 0 && strncmp(path, "/dev/zero", 9) != 0;
    if (is_file || strcmp(path, VDSO) == 0)
        mapping.file = find_file(map->files, path, inode);
    // A compiler at run time makes the same pages executable again and again.
    size_t kept = 0;
    ARRAY_EACH (old, map->mappings)
        if (old->start < mapping.start || old->limit > mapping.limit)
            map->mappings.items[kept++] = *old;
    map->mappings.count = kept;
    *APPEND(map->mappings) = mapping;
}

static void add_line(struct code_map *map, const char *line) {
    struct map_area area;
    if (map_area_parse(line, &area) && area.access[2] == 'x')
        code_map_add(map,
                     (struct code_mapping){
                         .start = area.start, .limit = area.end, .file_offset = area.file_offset},
                     area.name, area.inode);
}

bool code_map_read(struct code_map *map) {
    struct proc_folder folder;
    if ((errno = proc_find_folder(map->pid, &folder)))
        return false;
    struct line_reader reader = {.file = proc_open(&folder, "maps", O_RDONLY)};
    if (reader.file < 0)
        return false;
    map->mappings.count = 0;
    map->has_missed = false;
    for (char line[MAP_LINE_BYTES]; line_reader_next(&reader, line, sizeof line);)
        add_line(map, line);
    return true;
}

static void seek_file(const struct code_map *map, const struct code_mapping *mapping) {
    struct code_file *file = mapping->file;
    struct proc_folder folder;
    file->was_sought = true;
    if (!file->inode) {
        code_file_open_vdso(file);
        return;
    }
    if (proc_find_folder(map->pid, &folder) == 0) {
        // The last two reach a file that has been replaced or deleted. The last needs privileges.
        char places[3][sizeof folder.path + PATH_MAX];
        snprintf(places[0], sizeof *places, "%s/root%s", folder.path, file->path);
        snprintf(places[1], sizeof *places, "%s/exe", folder.path);
        snprintf(places[2], sizeof *places, "%s/map_files/%" PRIx64 "-%" PRIx64, folder.path,
                 mapping->start, mapping->limit);
        for (size_t i = 0; i < COUNT_OF(places); i++)
            if (code_file_open(file, places[i]))
                return;
    }
    code_file_open(file, file->path);
}

static void place_file(const struct code_map *map, struct code_mapping *mapping) {
    if (!mapping->file->was_sought)
        seek_file(map, mapping);
    struct profile_mapping range = {
        .start = mapping->start, .limit = mapping->limit, .file_offset = mapping->file_offset};
    const struct object_file *object = &mapping->file->object;
    bool fits = object->elf && object_file_load_bias(object, &range, true, &mapping->load_bias);
    mapping->bias = fits ? BIAS_KNOWN : BIAS_UNKNOWN;
}

const struct code_mapping *code_map_find(struct code_map *map, uint64_t address) {
    for (size_t i = map->mappings.count; i-- > 0;) {
        struct code_mapping *mapping = &map->mappings.items[i];
        if (address < mapping->start || address >= mapping->limit)
            continue;
        if (mapping->file && mapping->bias == BIAS_UNSOUGHT)
            place_file(map, mapping);
        return mapping;
    }
    map->has_missed = true;
    return NULL;
}
