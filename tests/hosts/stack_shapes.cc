// Allocates at the end of many shapes of stack. Each allocation has a size of its own, and is
// printed with the stack that libgcc's unwinder sees there.
#include "tests/hosts/host.h"

#include <algorithm>
#include <alloca.h>
#include <csignal>
#include <functional>
#include <pthread.h>
#include <stdexcept>
#include <sys/mman.h>
#include <unwind.h>

extern "C" void library_calls_back(void (*callback)(), int depth);

static size_t next_size = 70001;

static _Unwind_Reason_Code print_frame(_Unwind_Context *context, void *) {
    int was_interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &was_interrupted);
    if (address)
        printf(" %lu", address - !was_interrupted);
    return _URC_NO_REASON;
}

extern "C" NAMED void allocate_here() {
    size_t size = next_size++;
    keep(size % 2 ? malloc(size) : operator new(size));
    printf("%zu", size);
    _Unwind_Backtrace(print_frame, nullptr);
    putchar('\n');
}

NAMED static void with_large_frame() {
    char buffer[300000];
    keep(buffer);
    allocate_here();
}

NAMED static void with_alloca(size_t size) {
    keep(alloca(size));
    with_large_frame();
}

NAMED static void realigned(size_t size, int a, int b, int c, int d, int e, int f, int g, int h) {
    alignas(128) char aligned[128];
    keep(aligned);
    keep(alloca(size + a + b + c + d + e + f + g + h));
    with_alloca(size);
}

NAMED static void recursing(int depth) {
    if (depth == 0)
        realigned(100, 1, 2, 3, 4, 5, 6, 7, 8);
    else
        recursing(depth - 1);
    keep(nullptr);
}

static int compare(const void *left, const void *right) {
    allocate_here();
    return *static_cast<const int *>(left) - *static_cast<const int *>(right);
}

struct allocates_when_unwound {
    ~allocates_when_unwound() {
        allocate_here();
    }
};

NAMED static void throwing() {
    allocates_when_unwound guard;
    throw std::runtime_error("on purpose");
}

static char *guarded_page;

static void on_signal(int number) {
    recursing(2);
    if (number == SIGSEGV)
        mprotect(guarded_page, 1, PROT_READ | PROT_WRITE);
}

// The signal comes in a function that has not touched the stack.
NAMED static void faulting() {
    *static_cast<volatile char *>(guarded_page) = 1;
}

static void take_signals(int flags) {
    struct sigaction action = {};
    action.sa_handler = on_signal;
    action.sa_flags = flags;
    sigaction(SIGUSR1, &action, nullptr);
    sigaction(SIGSEGV, &action, nullptr);
    raise(SIGUSR1);
    guarded_page =
        static_cast<char *>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    faulting();
}

static void *every_shape(void *) {
    static char signal_stack[1 << 20];
    stack_t alternate = {signal_stack, 0, sizeof signal_stack};
    sigaltstack(&alternate, nullptr);
    allocate_here();
    recursing(60);
    library_calls_back([] { recursing(1); }, 5);
    int numbers[] = {3, 1, 4, 1, 5, 9, 2, 6};
    qsort(numbers, 8, sizeof *numbers, compare);
    std::function<bool(int, int)> greater = [](int a, int b) { return compare(&a, &b) > 0; };
    std::stable_sort(numbers, numbers + 8, greater);
    try {
        throwing();
    } catch (const std::exception &) {
        allocate_here();
    }
    take_signals(0);
    take_signals(SA_ONSTACK);
    return nullptr;
}

int main() {
    pthread_t thread;
    every_shape(nullptr);
    CHECK(pthread_create(&thread, nullptr, every_shape, nullptr) == 0);
    pthread_join(thread, nullptr);
    atexit(allocate_here);
}
