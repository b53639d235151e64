// usage: call_pretender WAY [PLUGIN]. Runs unmap_frames.c, which is linked in or is the plugin.
#include "tests/hosts/host.h"

#include <dlfcn.h>

int main(int count, char **words) {
    void *module = count > 2 ? dlopen(words[2], RTLD_NOW | RTLD_DEEPBIND) : RTLD_DEFAULT;
    void (*pretend)(const char *) = dlsym(module, "pretend");
    CHECK(pretend);
    pretend(words[1]);
}
