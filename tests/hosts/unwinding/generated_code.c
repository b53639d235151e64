// Calls malloc from code that has no unwind entry, sits against an unreadable page, and has rubbish
// in its frame pointer. It prints how many blocks it holds.
#include "tests/hosts/hazard.h"

typedef void *generated_function(size_t bytes, void *(*allocate)(size_t), uintptr_t frame_pointer);

#ifdef __x86_64__
enum { AFTER_THE_CALL = 6 };
#else
enum { AFTER_THE_CALL = 12 };
#endif

static generated_function *generate(void) {
#ifdef __x86_64__
    static const unsigned char CODE[] = {
        0x55,             // push %rbp
        0x48, 0x89, 0xd5, // mov %rdx, %rbp
        0xff, 0xd6,       // call *%rsi
        0x5d,             // pop %rbp
        0xc3,             // ret
    };
#else
    static const unsigned CODE[] = {
        0xa9bf7bfd, // stp x29, x30, [sp, -16]!
        0xaa0203fd, // mov x29, x2
        0xd63f0020, // blr x1
        0xa8c17bfd, // ldp x29, x30, [sp], 16
        0xd65f03c0, // ret
    };
#endif
    char *page = map_between_guards(PAGE_BYTES, PROT_READ | PROT_WRITE);
    void *code = memcpy(page + PAGE_BYTES - sizeof CODE, CODE, sizeof CODE);
    __builtin___clear_cache(page, page + PAGE_BYTES);
    CHECK(mprotect(page, PAGE_BYTES, PROT_EXEC) == 0);
    return code;
}

static char *thread_stack_end;

NAMED static void *call_with_rubbish(void *unused) {
    generated_function *generated = generate();
    uintptr_t end = (uintptr_t)thread_stack_end;
    uintptr_t loop[2] = {(uintptr_t)loop, (uintptr_t)generated + AFTER_THE_CALL};
    uintptr_t wild[2] = {end, 0x4141414141414141};
    uintptr_t rubbish[] = {
        0,       1,        UINTPTR_MAX,     UINTPTR_MAX - 7, (uintptr_t)1 << 47,  end,
        end - 8, end - 12, (uintptr_t)loop, (uintptr_t)wild, (uintptr_t)generated};
    size_t count = sizeof rubbish / sizeof *rubbish;
    for (size_t i = 0; i < count; i++)
        CHECK(generated(SURE_BYTES, malloc, rubbish[i]));
    printf("%zu\n", count);
    return unused;
}

int main(void) {
    enum { STACK_BYTES = 256 << 10 };
    char *stack = map_between_guards(STACK_BYTES, PROT_READ | PROT_WRITE);
    thread_stack_end = stack + STACK_BYTES;
    pthread_attr_t attributes;
    pthread_t thread;
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setstack(&attributes, stack, STACK_BYTES) == 0);
    CHECK(pthread_create(&thread, &attributes, call_with_rubbish, NULL) == 0);
    join_thread(thread);
}
