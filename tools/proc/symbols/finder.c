#include "tools/proc/symbols/finder.h"

#include "tools/base/memory.h"
#include "tools/base/progress.h"

#include <elfutils/debuginfod.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

// The hunt for one file. Every candidate passes through `consider`, which alone accepts one.
struct search {
    struct finder *finder;
    const char *build_id;
    const uint32_t *crc; // stands in for a missing build id
    // How much use a file is. The search ends at `enough`, and 0 is none.
    int (*worth)(const struct object_file *file);
    int enough;
    struct object_file best;
    int best_worth;
    bool saw_other_build;
};

enum { HAS_SYMBOLS = 1, HAS_DWARF = 2 };

static int worth_as_debug_file(const struct object_file *file) {
    if (object_file_has_dwarf(file))
        return HAS_DWARF;
    return object_file_section(file, SHT_SYMTAB) ? HAS_SYMBOLS : 0;
}

static int worth_as_binary(const struct object_file *file) {
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
            return header.sh_type != SHT_NOBITS;
    return 0;
}

// The file of a dwz set may hold nothing but strings.
static int worth_as_shared_dwarf(const struct object_file *file) {
    return file->elf != NULL;
}

static bool is_over(const struct search *search) {
    return search->best_worth >= search->enough;
}

static bool is_wanted_build(const struct search *search, const struct object_file *file) {
    if (search->build_id[0])
        return strcasecmp(file->build_id, search->build_id) == 0;
    return !search->crc || object_file_crc(file) == *search->crc;
}

__attribute__((format(printf, 2, 3))) static void consider(struct search *search,
                                                           const char *format, ...) {
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    struct object_file file;
    if (is_over(search) || length >= PATH_MAX || !object_file_open(&file, path))
        return;
    bool is_wanted = is_wanted_build(search, &file);
    int worth = is_wanted ? search->worth(&file) : 0;
    search->saw_other_build |= !is_wanted;
    if (worth <= search->best_worth) {
        object_file_close(&file);
        return;
    }
    object_file_close(&search->best);
    search->best = file;
    search->best_worth = worth;
}

static bool is_hex_id(const char *build_id) {
    size_t length = strlen(build_id);
    return length > 2 && strspn(build_id, "0123456789abcdefABCDEF") == length;
}

static int folder_length(const char *path) {
    return (int)(basename(path) - path);
}

static void index_file(struct finder *finder, const char *path) {
    struct object_file file;
    if (!object_file_open(&file, path))
        return;
    struct indexed_file *entry = file.build_id[0] ? APPEND(finder->index) : NULL;
    if (entry) {
        memcpy(entry->build_id, file.build_id, sizeof entry->build_id);
        entry->path = file.path;
        file.path = NULL;
    }
    object_file_close(&file);
}

// With this, a build tree or an unpacked package serves as a debug folder, whatever its layout.
static void index_folder(struct finder *finder, const char *folder) {
    char *roots[] = {(char *)folder, NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!tree)
        return;
    for (FTSENT *entry; (entry = fts_read(tree));) {
        progress_show("searching %s", entry->fts_path);
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            index_file(finder, entry->fts_path);
    }
    fts_close(tree);
}

static void consider_by_build_id(struct search *search) {
    struct finder *finder = search->finder;
    const struct symbolize_options *options = finder->options;
    const char *id = search->build_id;
    if (!is_hex_id(id))
        return;
    for (size_t i = 0; i < options->debug_dirs.count; i++)
        consider(search, "%s/.build-id/%.2s/%s.debug", options->debug_dirs.items[i], id, id + 2);
    consider(search, SYSTEM_DEBUG_DIR "/.build-id/%.2s/%s.debug", id, id + 2);
    if (is_over(search))
        return;
    for (size_t i = 0; i < options->debug_dirs.count && !finder->is_indexed; i++)
        index_folder(finder, options->debug_dirs.items[i]);
    finder->is_indexed = true;
    ARRAY_EACH (entry, finder->index)
        if (strcasecmp(entry->build_id, id) == 0)
            consider(search, "%s", entry->path);
}

static void consider_by_debuglink(struct search *search, const char *binary, const char *link) {
    const struct symbolize_options *options = search->finder->options;
    int folder = folder_length(binary);
    consider(search, "%.*s%s", folder, binary, link);
    consider(search, "%.*s.debug/%s", folder, binary, link);
    for (size_t i = 0; i < options->debug_dirs.count; i++) {
        consider(search, "%s/%.*s%s", options->debug_dirs.items[i], folder, binary, link);
        consider(search, "%s/%s", options->debug_dirs.items[i], link);
    }
    consider(search, SYSTEM_DEBUG_DIR "/%.*s%s", folder, binary, link);
}

static int show_download(debuginfod_client *client, long done_bytes, long total_bytes) {
    const char *name = debuginfod_get_user_data(client);
    if (total_bytes > 0 && debuginfod_get_url(client))
        progress_show("downloading %s: %.0f%%", name, 100.0 * done_bytes / total_bytes);
    else
        progress_show("asking debuginfod for %s", name);
    return 0;
}

typedef int debuginfod_query(debuginfod_client *, const unsigned char *, int, char **);

static void consider_download(struct search *search, debuginfod_query *query, const char *name) {
    struct finder *finder = search->finder;
    const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (is_over(search) || !finder->options->wants_lines || !servers || !servers[0] ||
        finder->debuginfod_error || !is_hex_id(search->build_id))
        return;
    if (!finder->debuginfod && !(finder->debuginfod = debuginfod_begin()))
        return;
    debuginfod_set_user_data(finder->debuginfod, basename(name));
    debuginfod_set_progressfn(finder->debuginfod, show_download);
    char *path = NULL;
    int result = query(finder->debuginfod, (const unsigned char *)search->build_id, 0, &path);
    if (result >= 0) {
        close(result);
        consider(search, "%s", path);
    } else if (result == -ECONNREFUSED || result == -EHOSTUNREACH || result == -ETIME) {
        finder->debuginfod_error = -result; // or every module would wait for the same time-out
    }
    free(path);
}

static struct search find_binary(struct finder *finder, const char *path, const char *build_id) {
    struct search search = {finder, build_id, .worth = worth_as_binary, .enough = 1};
    for (size_t i = 0; i < finder->options->debug_dirs.count; i++) {
        const char *folder = finder->options->debug_dirs.items[i];
        consider(&search, "%s/%s", folder, path);
        consider(&search, "%s/%s", folder, basename(path));
        if (strcmp(basename(folder), basename(path)) == 0)
            consider(&search, "%s", folder);
    }
    consider(&search, "%s", path);
    consider_by_build_id(&search);
    return search;
}

static struct search find_debug_file(struct finder *finder, const struct object_file *binary,
                                     const char *path, const char *build_id) {
    int enough = finder->options->wants_lines ? HAS_DWARF : HAS_SYMBOLS;
    struct search search = {finder, build_id, .worth = worth_as_debug_file, .enough = enough};
    uint32_t crc;
    const char *link = NULL;
    if (binary->elf) {
        search.build_id = binary->build_id;
        search.best_worth = worth_as_debug_file(binary);
        link = dwelf_elf_gnu_debuglink(binary->elf, &crc);
    }
    consider_by_build_id(&search);
    if (link) {
        search.crc = &crc;
        consider_by_debuglink(&search, binary->path, link);
        search.crc = NULL;
    }
    if (search.build_id[0])
        consider(&search, "%s.debug", path);
    consider_download(&search, debuginfod_find_debuginfo, path);
    return search;
}

struct module_files finder_open_module(struct finder *finder, const char *path,
                                       const char *build_id) {
    struct search binary = find_binary(finder, path, build_id);
    struct search debug = find_debug_file(finder, &binary.best, path, build_id);
    if (!debug.best.elf)
        consider_download(&binary, debuginfod_find_executable, path);
    return (struct module_files){binary.best, debug.best,
                                 binary.saw_other_build || debug.saw_other_build};
}

void module_files_close(struct module_files *files) {
    object_file_close(&files->binary);
    object_file_close(&files->debug);
}

bool finder_open_shared_dwarf(struct finder *finder, const struct object_file *user,
                              const char *name, const char *build_id, struct object_file *found) {
    if (!build_id[0])
        return false;
    struct search search = {finder, build_id, .worth = worth_as_shared_dwarf, .enough = 1};
    consider(&search, "%.*s%s", name[0] == '/' ? 0 : folder_length(user->path), user->path, name);
    consider_by_build_id(&search);
    consider_download(&search, debuginfod_find_debuginfo, name);
    *found = search.best;
    return found->elf != NULL;
}

void finder_end(struct finder *finder) {
    ARRAY_EACH (entry, finder->index)
        free(entry->path);
    free(finder->index.items);
    if (finder->debuginfod)
        debuginfod_end(finder->debuginfod);
}
