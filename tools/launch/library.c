#include "tools/launch/library.h"

#include "config.h"
#include "dump/profile/array.h"
#include "tools/base/memory.h"
#include "tools/base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { HIGH_DESCRIPTOR = 200 }; // out of the way of shells' redirections and of inherited sockets

static char *own_folder(void) {
    char *path = realpath("/proc/self/exe", NULL);
    if (!path) // no /proc
        path = realpath((const char *)getauxval(AT_EXECFN), NULL);
    if (!path)
        die("cannot find this command's own file: %s", strerror(errno));
    return dirname(path);
}

// The way from bindir to libdir, which holds wherever the prefix has been moved.
static char *installed_folder(const char *bin_folder) {
    const char *from = HEAPTALLY_BINDIR "/", *to = HEAPTALLY_LIBDIR "/";
    size_t shared = 0;
    for (size_t i = 0; from[i] && from[i] == to[i]; i++)
        if (from[i] == '/')
            shared = i + 1;
    int length = (int)strlen(bin_folder);
    for (const char *at = from + shared; *at; at++)
        if (*at == '/' && length > 0)
            length = (int)((const char *)memrchr(bin_folder, '/', length) - bin_folder);
    return format_text("%.*s/%s", length, bin_folder, to + shared);
}

char *find_library_or_die(const char *name) {
    // A package for running programs has only the second.
    static const char *const ENDINGS[] = {"", ".0"};
    char *own = own_folder(), *found = NULL;
    char *installed = installed_folder(own);
    char *folders[] = {format_text("%s/", own), installed, format_text("%sheaptally/", installed)};
    for (size_t i = 0; !found && i < COUNT_OF(folders) * COUNT_OF(ENDINGS); i++) {
        char *path = format_text("%s%s%s", folders[i / COUNT_OF(ENDINGS)], name,
                                 ENDINGS[i % COUNT_OF(ENDINGS)]);
        if (access(path, R_OK) == 0)
            found = path;
        else
            free(path);
    }
    if (!found)
        die("%s is neither in %s nor in %s", name, folders[0], folders[1]);
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        free(folders[i]);
    free(own);
    return found;
}

static void set_list(const char *variable, const char *first, const char *second) {
    first = first ? first : "";
    second = second ? second : "";
    char *list = format_text("%s%s%s", first, *first && *second ? ":" : "", second);
    if (setenv(variable, list, true) != 0)
        die("out of memory");
    free(list);
}

// LD_PRELOAD is split at spaces and colons, and has no quoting. A link in /tmp would be simplest,
// but once it had been tidied away, anyone could put their own code in its place.
static char *name_for_loader(const char *library) {
    if (!strpbrk(library, " :"))
        return format_text("%s", library);
    const char *slash = strrchr(library, '/');
    char *folder = format_text("%.*s", (int)(slash - library), library);
    if (!strpbrk(library, ":;")) {
        set_list("LD_LIBRARY_PATH", getenv("LD_LIBRARY_PATH"), folder);
        free(folder);
        return format_text("%s", slash + 1);
    }
    // The folder's, so that the loader also finds what the archive keeps beside the library.
    int file = open(folder, O_PATH);
    free(folder);
    if (file < 0)
        die("%s: %s", library, strerror(errno));
    int high = fcntl(file, F_DUPFD, HIGH_DESCRIPTOR);
    if (high >= 0) {
        close(file);
        file = high;
    }
    say("LD_PRELOAD cannot hold the path %s, so it is passed as descriptor %d; a child that "
        "closes that is not profiled",
        library, file);
    return format_text("/proc/self/fd/%d%s", file, slash);
}

void preload_or_die(const char *library) {
    char *name = name_for_loader(library);
    const char *others = getenv("LD_PRELOAD");
    size_t length = strlen(name);
    if (!others || strncmp(others, name, length) != 0 || !strchr(" :", others[length]))
        set_list("LD_PRELOAD", name, others);
    free(name);
}
