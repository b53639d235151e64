#include "tools/attach/loan.h"

#include "dump/base/clock.h"
#include "tools/attach/loan_layout.h"
#include "tools/attach/safe_point.h"
#include "tools/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SEARCH_NS (3 * NS_PER_SECOND)
#define FILE_NAME "libheaptally-own.so"

enum { PAGE_BYTES = 4096, REST_US = 2000, DIRECTION_FLAG = 1 << 10 };
enum { SIGNAL_OF_CANCEL = 32, SIGNAL_OF_SETUID = 33 }; // glibc's own

extern const uint8_t loan_stub[], loan_mark_files[], loan_mark_result[], loan_mark_end[],
    loan_stub_end[];

struct block {
    uint64_t functions[GLIBC_ERRNO_LOCATION + 1];
    uint64_t dlerror_offset, locks, blocked, usual_mask, attach_function;
    uint64_t is_ready, ends_at_signal, file_count;
    struct timespec no_time;
    int32_t files[MOST_ATTACH_FILES];
    char file_name[24], function_name[24];
    struct attach_request request;
    uint64_t registers[17];
};

#define LIES_AT(field, offset) \
    _Static_assert(offsetof(struct block, field) == (offset), "as in loan_layout.h")
LIES_AT(dlerror_offset, LOAN_DLERROR_OFFSET);
LIES_AT(attach_function, LOAN_ATTACH_FUNCTION);
LIES_AT(file_count, LOAN_FILE_COUNT);
LIES_AT(files, LOAN_FILES);
LIES_AT(function_name, LOAN_FUNCTION_NAME);
LIES_AT(request.paths, LOAN_FIRST_PATH);
LIES_AT(registers, LOAN_REGISTERS);

struct loan {
    struct attachee *attachee;
    const struct attach_files *payload;
    uint64_t stub_address, block_address;
    struct block block;
    struct stopped_thread before; // the thread as it was found
};

// They are private to glibc, and the only three recursive mutexes in a row in the loader's state.
static uint64_t find_loader_locks(const struct attachee *attachee, struct address_range state) {
    uint64_t found = 0, count = 0;
    pthread_mutex_t locks[LOADER_LOCK_COUNT];
    for (uint64_t at = state.start; at + sizeof locks <= state.limit; at += sizeof(void *)) {
        bool fits = attachee_read(attachee, at, locks, sizeof locks);
        for (size_t i = 0; fits && i < LOADER_LOCK_COUNT; i++)
            fits = locks[i].__data.__kind == PTHREAD_MUTEX_RECURSIVE &&
                   (unsigned)locks[i].__data.__lock <= 2 && !locks[i].__data.__list.__next;
        found = fits ? at : found;
        count += fits;
    }
    return count == 1 ? found : 0;
}

// The stub goes at the very end of the last page of a file's code, if that is unused or has it.
static uint64_t place_stub_in(const struct attachee *attachee, const struct code_mapping *mapping) {
    static const uint8_t UNUSED[PAGE_BYTES];
    const struct code_file *file = code_mapping_file(mapping);
    size_t size = loan_stub_end - loan_stub;
    uint8_t present[PAGE_BYTES];
    GElf_Phdr segment;
    for (int i = 0; file && gelf_getphdr(file->object.elf, i, &segment); i++) {
        uint64_t end = mapping->load_bias + segment.p_vaddr + segment.p_memsz;
        uint64_t place = mapping->limit - size;
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && end <= place &&
            mapping->limit - end < PAGE_BYTES && attachee_read(attachee, place, present, size) &&
            (memcmp(present, loan_stub, size) == 0 ||
             (memcmp(present, UNUSED, size) == 0 &&
              attachee_write(attachee, place, loan_stub, size))))
            return place;
    }
    return 0;
}

// Signals that have no handler stay as they are: blocking one that is ignored would keep it
// pending. setuid in another thread waits for this one, and holds a lock that dlopen needs.
static uint64_t signals_to_block(pid_t thread) {
    uint64_t handled = strtoull(thread_status_field(thread, "SigCgt"), NULL, 16);
    return (handled | UINT64_C(1) << (SIGNAL_OF_CANCEL - 1)) &
           ~(UINT64_C(1) << (SIGNAL_OF_SETUID - 1));
}

// For the stub, if it has to go back by itself.
static void save_registers(struct block *block, struct user_regs_struct from) {
    block->ends_at_signal = false;
    if (is_in_interrupted_call(&from)) {
        long code = (long)from.rax;
        block->ends_at_signal = code == RESTART_UNLESS_HANDLED || code == RESTART_FROM_BLOCK;
        from.rax = code == RESTART_FROM_BLOCK ? SYS_restart_syscall : from.orig_rax;
        from.rip -= SYSCALL_BYTES;
    }
    const uint64_t registers[] = {from.rax, from.rbx, from.rcx, from.rdx,    from.rsi, from.rdi,
                                  from.rbp, from.r8,  from.r9,  from.r10,    from.r11, from.r12,
                                  from.r13, from.r14, from.r15, from.eflags, from.rip};
    memcpy(block->registers, registers, sizeof block->registers);
}

// One call of ptrace starts the stub, so the thread is never half way there.
static bool begin(struct loan *loan) {
    struct block *block = &loan->block;
    struct user_regs_struct registers = loan->before.registers;
    pid_t id = loan->before.id;
    block->blocked = signals_to_block(id);
    block->is_ready = false;
    save_registers(block, registers);
    loan->block_address = registers.rsp - RED_ZONE_BYTES - sizeof *block;
    registers.rip = loan->stub_address;
    registers.rbx = registers.rsp = loan->block_address;
    registers.orig_rax = -1;
    registers.eflags &= ~DIRECTION_FLAG;
    if (ptrace(PTRACE_GETSIGMASK, id, sizeof block->usual_mask, &block->usual_mask) != 0 ||
        !attachee_write(loan->attachee, loan->block_address, block, sizeof *block) ||
        ptrace(PTRACE_SETREGS, id, 0, &registers) != 0)
        return false;
    // Or a handler could run before the stub's first call, and not end the thread's own.
    ptrace(PTRACE_SETSIGMASK, id, sizeof block->blocked,
           &(uint64_t){block->usual_mask | block->blocked});
    return true;
}

// The kernel then goes on as if it had only been stopped, with any signal that has come meanwhile.
static void give_back(const struct loan *loan) {
    pid_t id = loan->before.id;
    struct stopped_thread thread;
    ptrace(PTRACE_INTERRUPT, id, 0, 0);
    ptrace(PTRACE_CONT, id, 0, 0);
    if (!await_stop(id, &thread))
        return;
    if (thread.registers.rip == loan->stub_address + (loan_mark_end - loan_stub)) {
        ptrace(PTRACE_SETSIGMASK, id, sizeof loan->block.usual_mask, &loan->block.usual_mask);
        ptrace(PTRACE_SETREGS, id, 0, &loan->before.registers);
    }
    release_thread(&thread);
}

// Another thread may have closed the descriptor, and been given its number for a file of its own.
static bool fill_file(const struct loan *loan, int number, const struct attach_file *file) {
    char path[64], name[64] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", loan->before.id, number);
    int place = open(path, O_PATH | O_CLOEXEC);
    snprintf(path, sizeof path, "/proc/self/fd/%d", place);
    bool is_ours = readlink(path, name, sizeof name - 1) > 0 && strstr(name, "/memfd:") == name &&
                   strstr(name, &FILE_NAME[strlen("lib")]);
    int out = is_ours ? open(path, O_WRONLY | O_CLOEXEC) : -1;
    bool is_filled = out >= 0 && write(out, file->bytes, file->size) == (ssize_t)file->size;
    close(out);
    close(place);
    return is_filled;
}

// The stub holds the loader's locks by now, so whether the library is there cannot change.
static bool hand_over_files(struct loan *loan, struct failure *failure) {
    struct block block;
    if (!attachee_read(loan->attachee, loan->block_address, &block, sizeof block))
        return fail_because(failure, CAUSE_GONE, "it has exited");
    for (size_t i = 0; i < loan->block.file_count; i++) {
        if (block.files[i] < 0)
            return fail(failure, "it cannot open a file: %s", strerror(-block.files[i]));
        if (!fill_file(loan, block.files[i], &loan->payload->files[i]))
            return fail(failure, "the library cannot be handed to it: %s", strerror(errno));
        // The loader remembers this name, so it is one that the program would never use.
        snprintf(block.request.paths[i], ATTACH_PATH_BYTES, "/proc/thread-self/fd/../fd/%d",
                 block.files[i]);
    }
    if (!loan->attachee->attachment.own_address)
        attachee_refresh(loan->attachee);
    block.attach_function = loan->attachee->attachment.attach_function;
    // The flag is written last, and alone.
    return (attachee_write(loan->attachee, loan->block_address, &block, sizeof block) &&
            attachee_write(loan->attachee, loan->block_address + LOAN_IS_READY, "\1", 1)) ||
           fail_because(failure, CAUSE_GONE, "it has exited");
}

static bool take_result(const struct loan *loan, uint64_t problem, struct failure *failure) {
    char text[256] = "";
    if (!problem)
        return true;
    if (pread(loan->attachee->memory, text, sizeof text - 1, (off_t)problem) <= 0)
        return fail_because(failure, CAUSE_GONE, "it has exited");
    if (strcmp(text, ATTACH_IS_BUSY) == 0)
        return fail_because(failure, CAUSE_BUSY, "%s", text);
    bool lacks_proc = strstr(text, "/proc/thread-self") && strstr(text, "cannot open");
    return fail(failure, "%s%s", lacks_proc ? "it may have no /proc of its own: " : "", text);
}

// Runs the stub to its end. It fails with CAUSE_BUSY if another try may succeed.
static bool run_stub(struct loan *loan, struct failure *failure) {
    bool has_started = false;
    struct stopped_thread thread = loan->before;
    fail_because(failure, CAUSE_BUSY, "its loader is never free, or it has no memory left");
    while (ptrace(PTRACE_SYSCALL, thread.id, 0, (long)thread.signal) == 0 &&
           await_stop(thread.id, &thread)) {
        if (thread.is_process_stop) {
            release_thread(&thread);
            return fail(failure, "it was stopped by a signal");
        }
        const struct user_regs_struct *registers = &thread.registers;
        uint64_t offset = registers->rip - loan->stub_address;
        if (thread.signal || registers->orig_rax != SYS_getpid || (long)registers->rax == -ENOSYS)
            continue; // it is not at the end of a mark
        if (offset == (uint64_t)(loan_mark_files - loan_stub)) {
            hand_over_files(loan, failure);
        } else if (offset == (uint64_t)(loan_mark_result - loan_stub)) {
            has_started = take_result(loan, registers->rdi, failure);
        } else if (offset == (uint64_t)(loan_mark_end - loan_stub)) {
            give_back(loan);
            return has_started;
        }
    }
    return fail_because(failure, CAUSE_GONE, "it has exited");
}

static bool prepare(struct loan *loan, const struct survey *survey, struct failure *failure) {
    struct block *block = &loan->block;
    for (size_t i = 0; i < COUNT_OF(block->functions); i++)
        block->functions[i] = survey->glibc[i].start;
    block->dlerror_offset =
        survey->glibc[GLIBC_DLERROR_RESULT].start - survey->glibc[GLIBC_ERRNO].start;
    block->file_count = loan->attachee->attachment.ledger_address ? 0 : loan->payload->count;
    block->locks = find_loader_locks(loan->attachee, survey->glibc[GLIBC_LOADER_STATE]);
    if (!block->locks)
        return fail(failure, "the locks of its loader were not found, in this version of glibc");
    loan->stub_address = place_stub_in(loan->attachee, survey->libc)     ?:
                         place_stub_in(loan->attachee, survey->loader) ?:
                         place_stub_in(loan->attachee, survey->program);
    return loan->stub_address ||
           fail(failure, "its code has no room for a stub, or the kernel lets nobody write to it");
}

bool start_sampler_in(struct attachee *attachee, struct survey *survey,
                      const struct attach_files *payload, const struct attach_request *request,
                      struct failure *failure) {
    struct loan loan = {
        .attachee = attachee,
        .payload = payload,
        .block = {.file_name = FILE_NAME, .function_name = ATTACH_FUNCTION, .request = *request},
    };
    if (!prepare(&loan, survey, failure))
        return false;
    uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + SEARCH_NS;
    size_t stack_bytes = RED_ZONE_BYTES + sizeof loan.block + PAGE_BYTES; // and a signal's frame
    while (stop_at_safe_point(attachee, survey, stack_bytes, deadline_ns, &loan.before, failure)) {
        if (!begin(&loan)) {
            release_thread(&loan.before);
            return fail_because(failure, CAUSE_GONE, "it has exited, or replaced its program");
        }
        bool has_started = run_stub(&loan, failure);
        attachee_refresh(attachee);
        if (has_started || failure->cause != CAUSE_BUSY || clock_ns(CLOCK_MONOTONIC) > deadline_ns)
            return has_started;
        usleep(REST_US);
    }
    return false;
}
