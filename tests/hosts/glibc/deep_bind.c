// Passes memory both ways between itself and code that looks for malloc in the C library first: a
// plugin that is opened with RTLD_DEEPBIND, and functions that are looked up on libc's handle.
//
// With EARLY it is a library, and does so before the profiler's constructor has run. With WRAPPED,
// the program has a malloc of its own that forwards to the next.
#include "tests/hosts/hazard.h"

#ifdef WRAPPED
void *malloc(size_t bytes) {
    static void *(*next)(size_t);
    if (!next)
        next = (void *(*)(size_t))dlsym(RTLD_NEXT, "malloc");
    return next(bytes);
}
#endif

NAMED static void cross_over(void) {
    void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW | RTLD_DEEPBIND);
    CHECK(plugin);
    free(find_function(plugin, "plugin_allocate")());
    CHECK(find_function(plugin, "plugin_allocate")());

    void *libc = open_plugin("libc.so.6");
    void *(*libc_realloc)(void *, size_t) = dlsym(libc, "realloc");
    void (*libc_free)(void *) = dlsym(libc, "free");
    libc_free(hold());
    free(libc_realloc(hold(), 2 * SURE_BYTES));
    puts("crossed over");
}

#ifdef EARLY
__attribute__((constructor)) static void start_early(void) {
#else
int main(void) {
#endif
    cross_over();
}
