// Calls the functions of glibc and libgcc that allocate or free while they hold a lock of their
// own. Each is the first to be sampled from its stack, while another thread dumps.
#include "tests/hosts/hazard.h"

#include <execinfo.h>
#include <iconv.h>
#include <locale.h>
#include <pwd.h>
#include <stdatomic.h>
#include <time.h>

static atomic_bool is_done;

static void do_nothing(void) {}

static void *return_at_once(void *unused) {
    return unused;
}

NAMED static void register_handlers(void) {
    for (int i = 0; i < 100; i++) // more than glibc has static room for
        CHECK(atexit(do_nothing) == 0 && pthread_atfork(do_nothing, do_nothing, do_nothing) == 0);
}

NAMED static void ask_for_own_stack(void) {
    pthread_attr_t attributes;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    pthread_attr_destroy(&attributes);
}

// Stacks too large for glibc's cache are evicted, and their tables freed, under the cache's lock.
NAMED static void overflow_stack_cache(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setstacksize(&attributes, 64 << 20) == 0);
    CHECK(pthread_create(&thread, &attributes, return_at_once, NULL) == 0);
    join_thread(thread);
}

NAMED static void use_locale_and_time_zone(void) {
    struct tm parts;
    CHECK(setlocale(LC_ALL, "C.UTF-8") && localtime_r(&(time_t){0}, &parts));
    CHECK(iconv_close(iconv_open("UTF-16", "UTF-8")) == 0);
    puts(strerror(12345));
}

NAMED static void use_streams_and_names(void) {
    flockfile(stderr);
    CHECK(status_field("Pid") == getpid() && getpwuid(0));
    funlockfile(stderr);
    CHECK(!dlopen("no such library", RTLD_NOW) && dlerror());
    void *frames[8];
    free(backtrace_symbols(frames, backtrace(frames, 8)));
}

static void *keep_dumping(void *unused) {
    while (!is_done) {
        dump("meanwhile");
        usleep(1000);
    }
    return unused;
}

int main(void) {
    CHECK(setenv("TZ", "EST5EDT", 1) == 0);
    pthread_t dumper = start_thread(keep_dumping, NULL);
    register_handlers();
    ask_for_own_stack();
    overflow_stack_cache();
    use_locale_and_time_zone();
    use_streams_and_names();
    is_done = true;
    join_thread(dumper);
    hold();
}
