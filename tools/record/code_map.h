// Which file's code lies where in one process.
#pragma once

#include "tools/proc/proc_files.h"
#include "tools/record/code_file.h"

// The files of a whole recording. Processes that run the same file share what is learnt of it.
typedef ARRAY(struct code_file *) code_file_list;

struct code_mapping {
    uint64_t start, limit, file_offset;
    struct code_file *file; // NULL for generated code
    uint64_t load_bias;
    enum { BIAS_UNSOUGHT, BIAS_KNOWN, BIAS_UNKNOWN } bias;
};

// Starts zeroed, but for `files` and `pid`. free(map.mappings.items) ends it.
struct code_map {
    code_file_list *files;
    pid_t pid;
    ARRAY(struct code_mapping) mappings; // of two that overlap, the later one holds
    bool has_missed; // it was asked for an address that it lacks, so it may be out of date
};

// The length of a path from /proc, less the " (deleted)" that it may end with.
size_t undeleted_length(const char *path);

// Adds an executable mapping, with a path as /proc/PID/maps has it.
void code_map_add(struct code_map *map, struct code_mapping mapping, const char *path,
                  uint64_t inode);
// Replaces all mappings by those that the process has now. False, with errno set, on failure.
bool code_map_read(struct code_map *map);

// The mapping that holds an address, or NULL. Its file is opened if it can be.
const struct code_mapping *code_map_find(struct code_map *map, uint64_t address);

// The mapping's file, if that is open and fits it. Otherwise NULL, as for a NULL mapping.
static inline struct code_file *code_mapping_file(const struct code_mapping *mapping) {
    return mapping && mapping->bias == BIAS_KNOWN ? mapping->file : NULL;
}
