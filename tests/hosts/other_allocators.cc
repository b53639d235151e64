// A heap of known shape for jemalloc's and gperftools' own profilers to write out.
// With -DPRINT_SAMPLE it prints tcmalloc's sampled profile, which only a call can ask for.
#include "tests/hosts/host.h"

#include <pthread.h>

#ifdef PRINT_SAMPLE
#include <gperftools/malloc_extension.h>
#endif

extern "C" {
NAMED void keep_small(void) {
    for (int i = 0; i < 10000; i++)
        keep(malloc(128));
}

NAMED void *keep_large(void *unused) {
    keep(aligned_alloc(4096, 2 << 20));
    keep(new char[1 << 20]);
    return unused;
}

NAMED void churn(void) {
    for (int i = 0; i < 1000; i++)
        free(keep(calloc(1, 4096)));
}
}

int main() {
    keep_small();
    churn();
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, nullptr, keep_large, nullptr) == 0);
        CHECK(pthread_join(thread, nullptr) == 0);
    }
#ifdef PRINT_SAMPLE
    std::string sample;
    MallocExtension::instance()->GetHeapSample(&sample);
    fputs(sample.c_str(), stdout);
#endif
    return 0;
}
