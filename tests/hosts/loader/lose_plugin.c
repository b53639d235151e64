// usage: lose_plugin PLUGIN unlink|memfd|replace [OTHER]. Calls a plugin whose file is gone, and
// waits for the end of its input. `replace` first unloads it and loads OTHER in its place.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

static void *load_from_memory(const char *path) {
    char link[64];
    int copy = memfd_create("plugin", 0);
    if (sendfile(copy, open(path, O_RDONLY), NULL, 1 << 24) <= 0)
        return NULL;
    snprintf(link, sizeof link, "/proc/self/fd/%d", copy);
    void *plugin = dlopen(link, RTLD_NOW);
    close(copy);
    return plugin;
}

int main(int count, char **words) {
    void *plugin =
        strcmp(words[2], "memfd") != 0 ? dlopen(words[1], RTLD_NOW) : load_from_memory(words[1]);
    if (!plugin || unlink(words[1]) != 0)
        return 1;
    ((void (*)(void))dlsym(plugin, "plugin_entry"))();
    if (count > 3 && (dlclose(plugin) != 0 || !dlopen(words[3], RTLD_NOW) || unlink(words[3]) != 0))
        return 1;
    puts("ready");
    fflush(stdout);
    return getchar() != EOF;
}
