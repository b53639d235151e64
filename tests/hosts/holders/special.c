// usage: special CASE. Each case sets up one thing that a scan must cope with, and then waits.
#define HEAPTALLY_OPTIONAL
#include "heaptally.h"
#include "tests/hosts/scanned.h"

#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

void *g_kept[5000];
static volatile bool is_in_register;

NAMED static void site_kept(size_t count, size_t size) {
    for (size_t i = 0; i < count; i++)
        g_kept[i] = filled(size);
}

NAMED static void site_dropped(void) {
    for (int i = 0; i < 1000; i++)
        filled(64);
}

NAMED static void *site_in_register(void) {
    return filled(5000);
}

// No function is called, since it could save the register on the stack.
static void *sleep_with_register(void *unused) {
#ifdef __x86_64__
    register void *pointer __asm__("r12") = site_in_register();
    __asm__ volatile("" : "+r"(pointer));
    wipe_dead_stack();
    is_in_register = true;
    for (;;)
        __asm__ volatile("mov %1, %%eax; xor %%edi, %%edi; xor %%esi, %%esi; xor %%edx, %%edx\n"
                         "xor %%r8d, %%r8d; xor %%r9d, %%r9d; xor %%r10d, %%r10d; syscall"
                         : "+r"(pointer)
                         : "i"(SYS_pause)
                         : "rax", "rcx", "rdx", "rdi", "rsi", "r8", "r9", "r10", "r11", "memory");
#else
    register void *pointer __asm__("x19") = site_in_register();
    __asm__ volatile("" : "+r"(pointer));
    wipe_dead_stack();
    is_in_register = true;
    for (;;)
        __asm__ volatile("mov x8, %1; mov x0, 0; mov x1, 0; mov x2, 0; mov x3, 0; mov x4, 0\n"
                         "mov x5, 0; svc 0"
                         : "+r"(pointer)
                         : "i"(SYS_ppoll)
                         : "x0", "x1", "x2", "x3", "x4", "x5", "x8", "memory");
#endif
    return unused;
}

// A worker shares its heap with its parent, and has not touched the shared memory or the rest.
static void fork_a_worker(void) {
    site_kept(32, MIB);
    int flags = MAP_SHARED | MAP_ANONYMOUS;
    memset(mmap(NULL, (size_t)32 * MIB, PROT_READ | PROT_WRITE, flags, -1, 0), 1, (size_t)32 * MIB);
    g_kept[32] = malloc((size_t)256 * MIB);
    if (fork() != 0)
        _exit(wait(NULL) < 0);
}

// They take seconds to scan and next to no memory, since every page is the kernel's page of zeros.
static void map_many_zeros(void) {
    size_t size = (size_t)8192 * MIB;
    void *zeros = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    madvise(zeros, size, MADV_HUGEPAGE);
    CHECK(madvise(zeros, size, MADV_POPULATE_READ) == 0);
}

static void *report_own_id(void *unused) {
    char id[16];
    snprintf(id, sizeof id, "%d", gettid());
    pause_at(id);
    return unused;
}

// A thread cannot be stopped while it waits for its child of vfork.
static void wait_unstoppably(void) {
    CHECK(pthread_create(&(pthread_t){0}, NULL, report_own_id, NULL) == 0);
    if (vfork() == 0) { // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, -1); // NOLINT(clang-analyzer-unix.Vfork)
        _exit(0);
    }
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    if (strcmp(argv[1], "register") == 0) {
        CHECK(pthread_create(&(pthread_t){0}, NULL, sleep_with_register, NULL) == 0);
        while (!is_in_register)
            usleep(1000);
    } else if (strcmp(argv[1], "worker") == 0) {
        fork_a_worker();
    } else if (strcmp(argv[1], "snapshot") == 0) {
        site_dropped();
        CHECK((g_kept[0] = heaptally_snapshot_take()));
    } else if (strcmp(argv[1], "table") == 0) {
        site_kept(5000, 100);
    } else if (strcmp(argv[1], "unstoppable") == 0) {
        wait_unstoppably();
    } else if (strcmp(argv[1], "large") == 0) {
        map_many_zeros();
    } else {
        site_kept(20, 1000);
    }
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    pause_at(pid);
    return 0;
}
