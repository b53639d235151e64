#include "tools/scan/registers.h"

#include <elf.h>
#include <string.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#if defined(__x86_64__)
#define RED_ZONE_BYTES 128 // below the stack pointer, where a leaf function may keep its variables
#define STACK_POINTER(general) ((general)->rsp)
#define PROGRAM_COUNTER(general) ((general)->rip)
#define SYSTEM_CALL(general) ((general)->orig_rax)
#elif defined(__aarch64__)
#define RED_ZONE_BYTES 0
#define STACK_POINTER(general) ((general)->sp)
#define PROGRAM_COUNTER(general) 0 // its registers do not tell whether it is in a system call
#define SYSTEM_CALL(general) ((general)->regs[8])
#endif

enum { GENERAL_WORDS = sizeof(struct user_regs_struct) / sizeof(uint64_t) };

void registers_set(struct scanned_thread *thread, const struct user_regs_struct *general) {
    memcpy(thread->registers, general, sizeof *general);
    thread->stack_pointer = STACK_POINTER(general) - RED_ZONE_BYTES;
}

void registers_set_vector(struct scanned_thread *thread, const void *bytes, size_t size) {
    size_t room_bytes = sizeof thread->registers - sizeof(struct user_regs_struct);
    memcpy(thread->registers + GENERAL_WORDS, bytes, MIN(size, room_bytes));
}

bool registers_fetch(struct scanned_thread *thread, long *call) {
    struct user_regs_struct general;
    struct iovec room = {&general, sizeof general};
    if (ptrace(PTRACE_GETREGSET, thread->id, NT_PRSTATUS, &room) != 0 ||
        room.iov_len != sizeof general)
        return false;
    registers_set(thread, &general);
    *call = (long)SYSTEM_CALL(&general);
    thread->waits_at = *call >= 0 ? PROGRAM_COUNTER(&general) : 0;
    uint64_t vector[THREAD_REGISTERS_MAX];
    room = (struct iovec){vector, sizeof vector};
    if (ptrace(PTRACE_GETREGSET, thread->id, NT_PRFPREG, &room) == 0)
        registers_set_vector(thread, vector, room.iov_len);
    return true;
}

void registers_drop_scratch(struct scanned_thread *thread) {
    thread->stack_pointer += RED_ZONE_BYTES;
    memset(thread->registers + GENERAL_WORDS, 0,
           sizeof thread->registers - sizeof(struct user_regs_struct));
}
