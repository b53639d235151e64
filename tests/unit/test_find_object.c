// The stand-in for _dl_find_object, against the real one, while other threads load and unload.
#include "sampler/os/find_object.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/auxv.h>

#include <cmocka.h>

enum { LOADS = 1000 };

static void assert_same_as_glibc(const void *address) {
    int (*glibcs)(const void *, struct dl_find_object *) = dlsym(RTLD_DEFAULT, "_dl_find_object");
    if (!glibcs) {
        skip();
        return;
    }
    struct dl_find_object ours, theirs;
    assert_int_equal(glibcs(address, &theirs), 0);
    assert_true(find_object_in_list((uintptr_t)address, &ours));
    assert_ptr_equal(ours.dlfo_link_map, theirs.dlfo_link_map);
    assert_ptr_equal(ours.dlfo_eh_frame, theirs.dlfo_eh_frame);
    assert_true(ours.dlfo_map_start <= theirs.dlfo_map_start);
    assert_true(ours.dlfo_map_end >= theirs.dlfo_map_end);
}

static void finds_the_program_the_loader_the_vdso_and_libraries(void **state) {
    (void)state;
    assert_same_as_glibc(assert_same_as_glibc);
    assert_same_as_glibc((void *)_r_debug.r_brk);
    if (getauxval(AT_SYSINFO_EHDR))
        assert_same_as_glibc((void *)getauxval(AT_SYSINFO_EHDR));
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next)
        assert_same_as_glibc(module->l_ld);
}

static void finds_nothing_on_the_stack_or_where_a_library_was(void **state) {
    (void)state;
    struct dl_find_object object;
    assert_false(find_object_in_list((uintptr_t)&object, &object));
    void *library = dlopen("libz.so.1", RTLD_NOW), *function = dlsym(library, "deflate");
    assert_same_as_glibc(function);
    dlclose(library);
    assert_false(find_object_in_list((uintptr_t)function, &object));
}

struct loader {
    const char *library, *function;
    int misses;
};

// Its own library comes after the other thread's in the list half of the time.
static void *load_and_look(void *context) {
    struct loader *loader = context;
    for (int i = 0; i < LOADS; i++) {
        struct link_map *library = dlopen(loader->library, RTLD_NOW);
        uintptr_t function = (uintptr_t)dlsym(library, loader->function);
        struct dl_find_object object;
        for (int look = 0; look < 50; look++)
            loader->misses +=
                !find_object_in_list(function, &object) || object.dlfo_link_map != library;
        dlclose(library);
    }
    return NULL;
}

static void never_misses_while_other_modules_come_and_go(void **state) {
    (void)state;
    struct loader loaders[] = {{"libz.so.1", "deflate", 0},
                               {"libjansson.so.4", "json_loads", 0},
                               {"liblzma.so.5", "lzma_code", 0}};
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, load_and_look, &loaders[i]), 0);
    for (int i = 0; i < 3; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(loaders[i].misses, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_program_the_loader_the_vdso_and_libraries),
        cmocka_unit_test(finds_nothing_on_the_stack_or_where_a_library_was),
        cmocka_unit_test(never_misses_while_other_modules_come_and_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
