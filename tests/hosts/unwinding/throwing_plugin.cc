// C++ for a C host: frames with destructors, left by an exception, pthread_exit or a cancellation.
#include "tests/hosts/hazard.h"

#include <stdexcept>

namespace {

struct announced_block {
    void *block = hold();
    ~announced_block() {
        free(block);
        churn(24);
        puts("destructor ran");
    }
};

} // namespace

extern "C" NAMED void *throw_and_catch() {
    try {
        announced_block block;
        throw std::runtime_error("thrown");
    } catch (const std::exception &error) {
        puts(error.what());
        return hold();
    }
}

extern "C" NAMED void *end_by_exit(void *result) {
    announced_block block;
    pthread_exit(result);
}

extern "C" NAMED void *end_by_cancel(void *) {
    announced_block block;
    for (;;)
        pause();
}
