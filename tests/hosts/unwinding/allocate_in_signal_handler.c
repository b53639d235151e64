// Single-steps through malloc, realloc and free, with a handler that allocates and frees after
// every instruction. jemalloc bears that if it has no thread cache and the handler its own arena.
#include "tests/hosts/hazard.h"

#include <sys/syscall.h>
#include <ucontext.h>

enum { TRAP_FLAG = 0x100, NO_THREAD_CACHE = 1 << 8, ARENA_SHIFT = 20, BLOCK_BYTES = 1000 };
enum { OLD_BLOCKS = 4000 };

static void *(*allocate_with_flags)(size_t, int);
static int handler_flags;
static volatile bool is_stepping;
static void *old_blocks[OLD_BLOCKS];
static int old_blocks_left;
static long steps, mallocs_stepped;

// A trap while SIGTRAP is blocked would kill the process.
static bool is_about_to_change_mask(const greg_t *registers) {
    return memcmp((void *)registers[REG_RIP], "\x0f\x05", 2) == 0 &&
           registers[REG_RAX] == SYS_rt_sigprocmask && registers[REG_RDI] <= SIG_SETMASK &&
           registers[REG_RDI] >= 0;
}

NAMED static void on_step(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (is_stepping && !is_about_to_change_mask(registers))
        registers[REG_EFL] |= TRAP_FLAG;
    else
        registers[REG_EFL] &= ~TRAP_FLAG;
    steps++;
    mallocs_stepped += registers[REG_RIP] == (greg_t)malloc;
    free(keep(allocate_with_flags(BLOCK_BYTES, handler_flags)));
    if (old_blocks_left)
        free(old_blocks[--old_blocks_left]);
}

NAMED static void allocate_old_blocks(void) {
    while (old_blocks_left < OLD_BLOCKS)
        old_blocks[old_blocks_left++] = allocate_with_flags(BLOCK_BYTES, handler_flags);
}

NAMED static void allocate_in_steps(bool with_traps) {
    is_stepping = with_traps;
    CHECK(raise(SIGTRAP) == 0);
    free(keep(realloc(keep(malloc(100)), 200)));
    keep(malloc(300));
    is_stepping = false;
}

int main(void) {
    int (*control)(const char *, void *, size_t *, void *, size_t) = dlsym(RTLD_DEFAULT, "mallctl");
    allocate_with_flags = dlsym(RTLD_DEFAULT, "mallocx");
    unsigned arena;
    size_t size = sizeof arena;
    CHECK(control("arenas.create", &arena, &size, NULL, 0) == 0);
    handler_flags = NO_THREAD_CACHE | (arena + 1) << ARENA_SHIFT;
    // Keeps a slab of each size in use, so that no step reaches the locks that arenas share.
    keep(allocate_with_flags(BLOCK_BYTES, handler_flags));
    keep(malloc(100)), keep(malloc(200)), keep(malloc(300));

    struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGTRAP, &action, NULL) == 0);
    size_t rate = heaptally_rate();
    for (volatile int round = 0; round < 3; round++) {
        allocate_old_blocks();
        // Learning a stack changes the signal mask, which ends the steps. Round 0 learns them all.
        heaptally_set_rate(round == 0 ? 1 : rate);
        allocate_in_steps(round > 0);
    }
    while (old_blocks_left)
        free(old_blocks[--old_blocks_left]);
    record("steps", steps);
    record("mallocs_stepped", mallocs_stepped);
    hold();
    puts("done");
}
