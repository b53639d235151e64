#include "tools/launch/program.h"

#include "tools/launch/runtimes.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { MAX_INTERPRETERS = 4, SCRIPT_LINE_BYTES = 256 };

extern const ElfW(Ehdr) __ehdr_start; // this command's own header, from the linker

static bool is_runnable(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && eaccess(path, X_OK) == 0;
}

static bool search_path(const char *name, char path[PATH_MAX]) {
    if (strchr(name, '/'))
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX && is_runnable(path);
    const char *folders = getenv("PATH");
    for (const char *next = folders ? folders : "/bin:/usr/bin";; next++) {
        int length = (int)strcspn(next, ":");
        if (snprintf(path, PATH_MAX, "%.*s%s%s", length, next, length ? "/" : "", name) <
                PATH_MAX &&
            is_runnable(path))
            return true;
        next += length;
        if (!*next)
            return false;
    }
}

// Replaces the path of a script with that of its interpreter.
static bool follow_script(char path[PATH_MAX]) {
    char line[SCRIPT_LINE_BYTES] = "";
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    bool is_script = read(file, line, sizeof line - 1) > 2 && strncmp(line, "#!", 2) == 0;
    close(file);
    return is_script && sscanf(line + 2, "%255s", path) == 1;
}

// False if the program names no loader.
static bool read_loader(int file, const ElfW(Ehdr) * header, char loader[PATH_MAX]) {
    for (size_t i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) segment;
        off_t offset = (off_t)(header->e_phoff + i * sizeof segment);
        if (pread(file, &segment, sizeof segment, offset) == sizeof segment &&
            segment.p_type == PT_INTERP)
            return pread(file, loader, PATH_MAX - 1, (off_t)segment.p_offset) > 0;
    }
    return false;
}

static void inspect_elf(int file, struct program *program) {
    ElfW(Ehdr) header;
    char loader[PATH_MAX] = "";
    if (pread(file, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return;
    if (header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
        header.e_machine != __ehdr_start.e_machine) {
        program->obstacle = "is built for another architecture than the library";
        program->rejects_library = true;
    } else if (!read_loader(file, &header, loader)) {
        const char *name = basename(program->path);
        if (strncmp(name, "ld-", 3) != 0 && strcmp(name, "ld.so") != 0) // not the loader itself
            program->obstacle = "is statically linked, and loads no libraries";
    } else if (strstr(loader, "ld-musl")) {
        program->obstacle = "uses musl, and the library is built for glibc";
        program->rejects_library = true;
    } else {
        struct runtimes runtimes = read_runtimes(program->path);
        program->obstacle = runtimes.sanitizer_obstacle;
        program->rejects_library = program->obstacle != NULL;
        program->is_go = runtimes.has_go;
    }
}

static const char *privilege_obstacle(const char *path) {
    struct stat status;
    struct statvfs volume;
    if (stat(path, &status) != 0 || (statvfs(path, &volume) == 0 && volume.f_flag & ST_NOSUID))
        return NULL;
    if (status.st_mode & S_ISUID && status.st_uid != getuid())
        return "is set-uid, for which the loader ignores LD_PRELOAD";
    if (status.st_mode & S_ISGID && status.st_mode & S_IXGRP && status.st_gid != getgid())
        return "is set-gid, for which the loader ignores LD_PRELOAD";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities, for which the loader ignores LD_PRELOAD";
    return NULL;
}

bool inspect_program(const char *name, struct program *program) {
    *program = (struct program){0};
    if (!search_path(name, program->path))
        return false;
    for (int depth = 0; depth < MAX_INTERPRETERS && follow_script(program->path);)
        depth++;
    int file = open(program->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file >= 0) {
        inspect_elf(file, program);
        close(file);
    }
    if (!program->obstacle)
        program->obstacle = privilege_obstacle(program->path);
    return true;
}
