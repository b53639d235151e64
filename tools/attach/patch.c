#include "tools/attach/patch.h"

#include "dump/base/clock.h"
#include "tools/base/memory.h"
#include "tools/proc/stops.h"

#include <string.h>
#include <sys/ptrace.h>
#include <sys/ucontext.h>
#include <unistd.h>

// How far above a stack pointer a signal's frame is sought, and on how many stacks of one thread.
enum { SEARCHED_WORDS = 32 << 10, MOST_STACKS = 4 };
// The longest that a process stands still for one thread that is slow to stop.
#define PATIENCE_NS (250 * NS_PER_MS)
// The code and stack segments, as a signal's frame has them in one word.
#define USER_SEGMENTS UINT64_C(0x002b000000000033)

struct patch {
    const struct found_entry *entry;
    struct slot_code code;
};

typedef ARRAY(struct patch) patch_list;

static bool fail_gone(struct failure *failure) {
    return fail_because(failure, CAUSE_GONE, "it has exited, or replaced its program");
}

static bool write_code(const struct attachment *attachment, size_t number, struct patch *patch) {
    const struct found_entry *entry = patch->entry;
    const struct fast_test *test = entry->shape == SHAPE_FREE ? &attachment->free_test
                                   : entry->calls_no_other    ? &attachment->malloc_test
                                                              : NULL;
    for (size_t i = 0; i < MOST_CODE_AREAS; i++)
        if (is_within_reach(attachment->code_areas[i], entry->code.address)) {
            patch->code =
                (struct slot_code){.address = attachment->code_areas[i] + number * SLOT_CODE_BYTES};
            return slot_code_write(&patch->code, &entry->code, test,
                                   attachment->first_thunk + number * SLOT_THUNK_BYTES);
        }
    return false;
}

// A library that was unloaded may have left a slot for the same address, with other code.
static bool find_old_slot(const struct attachee *attachee, struct patch *patch) {
    const struct attachment *attachment = &attachee->attachment;
    uint8_t present[SLOT_CODE_BYTES];
    for (size_t i = 0; i < attachment->slot_count; i++)
        if (attachment->slots[i].entry == patch->entry->code.address &&
            attachment->slots[i].shape == patch->entry->shape && write_code(attachment, i, patch) &&
            attachee_read(attachee, patch->code.address, present, patch->code.size) &&
            memcmp(present, patch->code.bytes, patch->code.size) == 0)
            return true;
    return false;
}

static bool add_slot(struct attachee *attachee, struct patch *patch, struct failure *failure) {
    struct attachment *attachment = &attachee->attachment;
    const struct found_entry *entry = patch->entry;
    size_t number = attachment->slot_count;
    if (number == MOST_SLOTS)
        return fail(failure, "its allocators have more than %d functions", MOST_SLOTS);
    if (!write_code(attachment, number, patch))
        return fail(failure, "%s in %s refers to something too far away", entry->name,
                    entry->file->path);
    struct entry_slot *slot = &attachment->slots[attachment->slot_count++];
    *slot = (struct entry_slot){
        .function = patch->code.moved[0], .entry = entry->code.address, .shape = entry->shape};
    memcpy(slot->original, entry->code.bytes, JUMP_BYTES);
    memcpy(slot->jump, patch->code.jump, JUMP_BYTES);
    uint64_t table = attachment->own_address;
    return (attachee_write(attachee, patch->code.address, patch->code.bytes, patch->code.size) &&
            attachee_write(attachee, table + ((char *)slot - (char *)attachment), slot,
                           sizeof *slot) &&
            attachee_write(attachee, table + offsetof(struct attachment, slot_count),
                           &attachment->slot_count, sizeof attachment->slot_count)) ||
           fail_gone(failure);
}

// Where an instruction is now that a jump is about to cover; or 0 for any other address.
static uint64_t moved_to(const patch_list *patches, uint64_t pc) {
    ARRAY_EACH (patch, *patches)
        if (pc - patch->entry->code.address - 1 < JUMP_BYTES - 1)
            return patch->code.moved[pc - patch->entry->code.address];
    return 0;
}

// A signal may have interrupted the thread at such an instruction, and its handler will return
// there. A handler may have a stack of its own, so the stack that each frame names is searched too.
static void move_saved_pcs(const struct attachee *attachee, const patch_list *patches,
                           uint64_t stack_pointer) {
    static uint64_t words[SEARCHED_WORDS];
    uint64_t starts[MOST_STACKS] = {stack_pointer};
    for (size_t stack = 0, stack_count = 1; stack < stack_count; stack++) {
        uint64_t start = starts[stack] & -sizeof *words;
        const struct address_range *range = attachee_writable_at(attachee, start);
        size_t size =
            range && range->limit - start < sizeof words ? range->limit - start : sizeof words;
        ssize_t got = pread(attachee->memory, words, size, (off_t)start);
        for (ssize_t i = REG_CSGSFS; i < got / (ssize_t)sizeof *words; i++) {
            if (words[i] != USER_SEGMENTS)
                continue;
            const uint64_t *saved = &words[i - REG_CSGSFS];
            uint64_t pc = moved_to(patches, saved[REG_RIP]);
            if (pc)
                attachee_write(attachee, start + (&saved[REG_RIP] - words) * sizeof *words, &pc,
                               sizeof pc);
            if (saved[REG_RSP] - start >= (uint64_t)got && stack_count < MOST_STACKS)
                starts[stack_count++] = saved[REG_RSP];
        }
    }
}

// The moved instructions do the same as the old ones, so this is harmless by itself.
static void prepare_thread(const struct attachee *attachee, const patch_list *patches,
                           struct stopped_thread *thread) {
    struct user_regs_struct *registers = &thread->registers;
    uint64_t pc = moved_to(patches, registers->rip);
    if (pc) {
        registers->rip = pc;
        ptrace(PTRACE_SETREGS, thread->id, 0, registers);
    }
    move_saved_pcs(attachee, patches, registers->rsp);
    // What is left of an earlier attach's countdown may be of another rate. Only a thread that
    // glibc has made has one, and then its thread pointer leads to a record that names itself
    // twice.
    uint64_t record[3], self = registers->fs_base;
    if (attachee_read(attachee, self, record, sizeof record) && record[0] == self &&
        record[2] == self)
        attachee_write(attachee, self + attachee->attachment.countdown_offset, &(uint64_t){0},
                       sizeof(uint64_t));
}

static bool starts_with(const struct attachee *attachee, uint64_t address, const uint8_t *bytes) {
    uint8_t present[JUMP_BYTES];
    return attachee_read(attachee, address, present, JUMP_BYTES) &&
           memcmp(present, bytes, JUMP_BYTES) == 0;
}

static bool has_our_jump(const struct attachee *attachee, uint64_t address) {
    const struct attachment *attachment = &attachee->attachment;
    for (size_t i = 0; i < attachment->slot_count; i++)
        if (attachment->slots[i].entry == address &&
            starts_with(attachee, address, attachment->slots[i].jump))
            return true;
    return false;
}

bool entries_are_intact(const struct attachee *attachee, const struct survey *survey,
                        struct failure *failure) {
    ARRAY_EACH (entry, survey->entries)
        if (!starts_with(attachee, entry->code.address, entry->code.bytes) &&
            !has_our_jump(attachee, entry->code.address))
            return fail(failure, "%s is not as in %s: another tool may have patched it",
                        entry->name, entry->file->path);
    return true;
}

static bool write_jumps(const struct attachee *attachee, const patch_list *patches,
                        stopped_threads *threads, struct failure *failure) {
    ARRAY_EACH (thread, *threads)
        prepare_thread(attachee, patches, thread);
    ARRAY_EACH (patch, *patches)
        if (!attachee_write(attachee, patch->entry->code.address, patch->code.jump, JUMP_BYTES))
            return fail_gone(failure);
    return true;
}

bool patch_entries(struct attachee *attachee, const struct survey *survey, uint64_t *pause_ns,
                   struct failure *failure) {
    patch_list patches = {0};
    stopped_threads threads = {0};
    bool is_done = true;
    ARRAY_EACH (entry, survey->entries) {
        struct patch *patch = APPEND(patches);
        patch->entry = entry;
        is_done = is_done && (find_old_slot(attachee, patch) || add_slot(attachee, patch, failure));
    }
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    is_done = is_done && stop_all_threads(attachee->pid, PATIENCE_NS, &threads, failure) &&
              entries_are_intact(attachee, survey, failure) &&
              write_jumps(attachee, &patches, &threads, failure);
    release_all_threads(&threads);
    *pause_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
    free(patches.items);
    free(threads.items);
    return is_done;
}

bool has_patched_entries(const struct attachee *attachee) {
    const struct attachment *attachment = &attachee->attachment;
    for (size_t i = 0; i < attachment->slot_count; i++)
        if (starts_with(attachee, attachment->slots[i].entry, attachment->slots[i].jump))
            return true;
    return false;
}

// No thread can be inside a jump, but another processor could fetch half of the old bytes.
bool restore_entries(struct attachee *attachee, uint64_t *pause_ns, struct failure *failure) {
    const struct attachment *attachment = &attachee->attachment;
    stopped_threads threads = {0};
    uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    bool is_done = stop_all_threads(attachee->pid, PATIENCE_NS, &threads, failure);
    if (is_done)
        attachee_write(attachee, attachment->ledger_pointer_address, &(uint64_t){0},
                       sizeof(uint64_t));
    for (int shape = SHAPE_STRING; is_done && shape >= SHAPE_FREE; shape--)
        for (const struct entry_slot *slot = attachment->slots;
             slot < attachment->slots + attachment->slot_count; slot++)
            if (slot->shape == shape && starts_with(attachee, slot->entry, slot->jump))
                attachee_write(attachee, slot->entry, slot->original, JUMP_BYTES);
    release_all_threads(&threads);
    *pause_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
    free(threads.items);
    return is_done;
}
