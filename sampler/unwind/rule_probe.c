#include "sampler/unwind/rule_probe.h"

#include "sampler/ledger/ledger.h"
#include "sampler/os/arch.h"
#include "sampler/os/pages.h"

#include <libunwind.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>
#include <sys/wait.h>
#include <unistd.h>

// Linking libunwind would put its _Unwind_* and backtrace in the place of the host's.
static struct {
    __typeof__(unw_create_addr_space) *create_space;
    __typeof__(unw_init_remote) *init_remote;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_register;
    __typeof__(unw_reg_states_iterate) *each_state;
    int (*search_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int,
                        void *);
} libunwind;

static unw_addr_space_t space;
static bool is_loaded;
static uintptr_t context_exit;

// libunwind is given made-up registers and stack words, each with a tag in its top bits that says
// where it came from: which register, or the Nth word that was read. No real address has such a
// tag, and adding an offset leaves it intact. So the registers after one step show how they were
// worked out: a new sp of made_up(FROM_SP) + 48 means that the caller's frame starts 48 bytes up.
enum origin { REAL, FROM_SP, FROM_FP, FROM_LINK, FROM_OTHER, FIRST_READ, ORIGIN_COUNT = 64 };
enum { ORIGIN_SHIFT = 58, MOST_BLANKS = 256 };

static struct {
    const struct dl_find_object *object;
    uintptr_t address;
    bool has_entry;
    unsigned read_count;
    uint64_t read_addresses[ORIGIN_COUNT - FIRST_READ];
    unsigned real_read_count;
    uintptr_t last_real_read;
    unsigned blank_count;
    uintptr_t blanks[MOST_BLANKS]; // bytes of the unwind entry that libunwind is shown as 0
    struct rule rule;
} probe;

static ucontext_t host_context, probe_context;
static _Alignas(16) char probe_stack[64 * KIB]; // the host's thread may have very little

static uint64_t made_up(unsigned origin) {
    return (uint64_t)origin << ORIGIN_SHIFT | UINT64_C(1) << 32;
}

static unsigned origin_of(uint64_t value) {
    return (unsigned)(value >> ORIGIN_SHIFT);
}

// The address that a value was read from, unchanged, or 0.
static uint64_t slot_of(uint64_t value) {
    unsigned origin = origin_of(value);
    return origin >= FIRST_READ && value == made_up(origin)
               ? probe.read_addresses[origin - FIRST_READ]
               : 0;
}

static bool offset_between(uint64_t from, uint64_t to, int32_t *offset) {
    *offset = (int32_t)(to - from);
    return to && (int64_t)(to - from) == *offset && *offset % (int)sizeof(uintptr_t) == 0;
}

// NOLINTBEGIN(readability-non-const-parameter): libunwind sets these signatures
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

static int access_register(unw_addr_space_t as, unw_regnum_t number, unw_word_t *value, int write,
                           void *argument) {
    *value = number == ARCH_UNWIND_PC     ? probe.address
             : number == UNW_REG_SP       ? made_up(FROM_SP)
             : number == ARCH_UNWIND_FP   ? made_up(FROM_FP)
             : number == ARCH_UNWIND_LINK ? made_up(FROM_LINK)
                                          : made_up(FROM_OTHER);
    return write ? -UNW_EINVAL : 0;
}

static int access_memory(unw_addr_space_t as, unw_word_t address, unw_word_t *value, int write,
                         void *argument) {
    if (write)
        return -UNW_EINVAL;
    if (origin_of(address) != REAL) {
        if (probe.read_count == ORIGIN_COUNT - FIRST_READ)
            return -UNW_EINVAL;
        probe.read_addresses[probe.read_count] = address;
        *value = made_up(FIRST_READ + probe.read_count++);
        return 0;
    }
    // Reads inside the module are not checked: the host's own exceptions trust its tables too.
    bool in_module = address >= (uintptr_t)probe.object->dlfo_map_start &&
                     address < (uintptr_t)probe.object->dlfo_map_end;
    if (!in_module && !pages_readable(address, sizeof *value))
        return -UNW_EINVAL;
    memcpy(value, (const void *)address, sizeof *value);
    for (unsigned i = 0; i < probe.blank_count; i++)
        if (probe.blanks[i] - address < sizeof *value)
            ((char *)value)[probe.blanks[i] - address] = 0;
    probe.real_read_count++;
    probe.last_real_read = address;
    return 0;
}

static int find_entry(unw_addr_space_t as, unw_word_t address, unw_proc_info_t *entry,
                      int needs_rules, void *argument) {
    // The one form of .eh_frame_hdr that linkers write: a sorted table of 32-bit offsets.
    struct frame_header {
        uint8_t version, pointer_encoding, count_encoding, table_encoding;
        int32_t frames;
        uint32_t count;
        int32_t table[][2];
    };
    enum { UNSIGNED_4 = 0x03, SIGNED_4 = 0x0b, FROM_HEADER = 0x30 };
    const struct frame_header *header = probe.object->dlfo_eh_frame;
    if (!header || header->version != 1 || (header->pointer_encoding & 7) != UNSIGNED_4 ||
        header->count_encoding != UNSIGNED_4 || header->table_encoding != (FROM_HEADER | SIGNED_4))
        return -UNW_ENOINFO;
    unw_dyn_info_t table = {
        .start_ip = address,
        .end_ip = address + 1,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti.segbase = (unw_word_t)header,
        .u.rti.table_data = (unw_word_t)header->table,
        .u.rti.table_len = header->count * sizeof *header->table / sizeof(unw_word_t),
    };
    int result = libunwind.search_table(as, address, &table, entry, needs_rules, argument);
    probe.has_entry |= result == 0;
    return result;
}

static void release_entry(unw_addr_space_t as, unw_proc_info_t *entry, void *argument) {}

static int no_dynamic_entries(unw_addr_space_t as, unw_word_t *list, void *argument) {
    return -UNW_ENOINFO;
}

static int ignore_state(void *token, void *state, size_t size, unw_word_t start, unw_word_t end) {
    return 0;
}

#pragma GCC diagnostic pop
// NOLINTEND(readability-non-const-parameter)

// Reads the rule off the caller's registers, as one step has left them.
static struct rule rule_from(uint64_t pc, uint64_t sp, uint64_t fp) {
    static const struct rule UNKNOWN = {.step = STEP_UNKNOWN};
    struct rule rule = {.restores_fp = fp != made_up(FROM_FP)};
    uint64_t fp_slot_base = sp;
    if (offset_between(made_up(FROM_SP), sp, &rule.base_offset)) {
        rule.step = pc == made_up(FROM_LINK) ? STEP_LEAF : STEP_FROM_SP;
    } else if (offset_between(made_up(FROM_FP), sp, &rule.base_offset)) {
        rule.step = STEP_FROM_FP;
    } else if (offset_between(made_up(FROM_FP), slot_of(sp), &rule.base_offset)) {
        rule.step = STEP_REALIGNED;
        fp_slot_base = made_up(FROM_FP);
    } else {
        return UNKNOWN;
    }
    if (rule.step != STEP_LEAF && !offset_between(sp, slot_of(pc), &rule.return_offset))
        return UNKNOWN;
    if (rule.restores_fp && !offset_between(fp_slot_base, slot_of(fp), &rule.fp_offset))
        return UNKNOWN;
    // In an epilogue the entry still names the slot that fp has already been popped from.
    if (rule.step == STEP_FROM_SP && rule.fp_offset < -rule.base_offset)
        rule.restores_fp = false;
    if (!rule.restores_fp)
        rule.fp_offset = rule.return_offset; // so that the walk can load it regardless
    bool slots_are_inside =
        rule.return_offset < 0 && rule.return_offset >= -rule.base_offset && rule.fp_offset < 0;
    if (rule.step == STEP_FROM_FP && slots_are_inside && rule.fp_offset >= -rule.base_offset)
        rule.step = STEP_FROM_RECORD;
    return rule.step == STEP_FROM_SP && !slots_are_inside ? UNKNOWN : rule;
}

// Returns how many reads libunwind made before it gave up on the entry, or UINT_MAX if it did not.
static unsigned try_whole_entry(void) {
    unw_cursor_t cursor;
    probe.real_read_count = 0;
    bool is_read = libunwind.init_remote(&cursor, space, &probe) == 0 &&
                   libunwind.each_state(&cursor, ignore_state, NULL) >= 0;
    return is_read || !probe.has_entry ? UINT_MAX : probe.real_read_count;
}

// Before 1.7, libunwind gives up at the opcode that says that the return address is signed. We
// strip every return address, so the opcode can be blanked to DW_CFA_nop. It is in the word that
// was read last, and of the bytes there with its value, it is the one whose blanking gets further.
static bool blank_signing_opcodes(void) {
    unsigned progress = try_whole_entry();
    while (progress != UINT_MAX) {
        const unsigned char *word = (const unsigned char *)probe.last_real_read;
        unsigned before = progress;
        for (size_t i = 0; progress && i < sizeof(unw_word_t) && progress == before; i++) {
            if (word[i] != ARCH_SIGNING_OPCODE || probe.blank_count == MOST_BLANKS)
                continue;
            probe.blanks[probe.blank_count++] = (uintptr_t)&word[i];
            progress = try_whole_entry();
            probe.blank_count -= progress == before;
        }
        if (progress <= before)
            return false;
    }
    return true;
}

static void take_step(void) {
    if (ARCH_SIGNING_OPCODE && !blank_signing_opcodes())
        return;
    unw_cursor_t cursor;
    unw_word_t pc, sp, fp;
    int result = libunwind.init_remote(&cursor, space, &probe);
    if (result == 0)
        result = libunwind.step(&cursor);
    if (!probe.has_entry)
        probe.rule.step = STEP_GUESS;
    else if (result == 0)
        probe.rule.step = STEP_OUTERMOST;
    else if (result > 0 && libunwind.get_register(&cursor, UNW_REG_IP, &pc) == 0 &&
             libunwind.get_register(&cursor, UNW_REG_SP, &sp) == 0 &&
             libunwind.get_register(&cursor, ARCH_UNWIND_FP, &fp) == 0)
        probe.rule = rule_from(pc, sp, fp);
}

static void prepare_context(void) {
    probe_context.uc_stack = (stack_t){.ss_sp = probe_stack, .ss_size = sizeof probe_stack};
    probe_context.uc_link = &host_context;
    makecontext(&probe_context, take_step, 0);
}

static bool is_signal_return(uintptr_t code) {
    size_t size = sizeof ARCH_SIGNAL_RETURN_CODE - 1;
    return pages_readable(code, size) &&
           memcmp((const void *)code, ARCH_SIGNAL_RETURN_CODE, size) == 0;
}

struct rule rule_probe(const struct dl_find_object *object, uintptr_t address) {
    if (!rule_probe_is_loaded())
        return (struct rule){.step = STEP_NOT_YET};
    if (address + 1 == context_exit)
        return (struct rule){.step = STEP_OUTERMOST};
    if (is_signal_return(address + 1))
        return (struct rule){.step = STEP_SIGNAL};
    if (!object)
        return (struct rule){.step = STEP_GUESS};
    probe.object = object;
    probe.address = address;
    probe.has_entry = false;
    probe.read_count = probe.blank_count = 0;
    probe.rule = (struct rule){.step = STEP_UNKNOWN};
    prepare_context();
    swapcontext(&host_context, &probe_context);
    // The loader's entry point, which runs the constructors, is its one part with no unwind entry.
    if (probe.rule.step == STEP_GUESS && object->dlfo_link_map->l_addr == _r_debug.r_ldbase)
        probe.rule.step = STEP_OUTERMOST;
    return probe.rule;
}

// At its first cursor libunwind opens a pipe. If the host uses the same libunwind, that would later
// read and write those descriptor numbers, even after a daemon has closed and reused them. So the
// first cursor is made with a limit of 0 open files, and the pipe fails.
static int start_with_no_descriptors(void *started) {
    struct rlimit usual;
    if (getrlimit(RLIMIT_NOFILE, &usual) == 0 &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}) == 0) {
        unw_cursor_t cursor;
        libunwind.init_remote(&cursor, space, &probe);
        *(bool *)started = setrlimit(RLIMIT_NOFILE, &usual) == 0;
    }
    return 0;
}

// The limit would also stop the host's other threads from opening files. If there are any, it is
// set in a child that shares only our memory, takes no signal, and sends none when it ends.
static bool start_without_pipe(void) {
    bool started = false;
    if (__libc_single_threaded) {
        start_with_no_descriptors(&started);
        return started;
    }
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    pid_t child = clone(start_with_no_descriptors, probe_stack + sizeof probe_stack,
                        CLONE_VM | CLONE_VFORK, &started);
    if (child > 0)
        waitpid(child, NULL, __WCLONE);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    return started;
}

#define NAME_OF(function) NAME_OF_EXPANDED(function)
#define NAME_OF_EXPANDED(function) #function

bool rule_probe_load(void) {
    // Some builds call their own functions by name, and would otherwise get any that the host has.
    void *library = dlopen(ARCH_UNWIND_LIBRARY, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
    if (!library || !(libunwind.create_space = dlsym(library, NAME_OF(unw_create_addr_space))) ||
        !(libunwind.init_remote = dlsym(library, NAME_OF(unw_init_remote))) ||
        !(libunwind.each_state = dlsym(library, NAME_OF(unw_reg_states_iterate))) ||
        !(libunwind.step = dlsym(library, NAME_OF(unw_step))) ||
        !(libunwind.get_register = dlsym(library, NAME_OF(unw_get_reg))) ||
        !(libunwind.search_table = dlsym(library, NAME_OF(UNW_OBJ(dwarf_search_unwind_table)))))
        return false;
    // libunwind copies the whole table, and later versions of it have a longer one than our header.
    static struct {
        unw_accessors_t known;
        void *added_later[16];
    } accessors = {.known = {
                       .find_proc_info = find_entry,
                       .put_unwind_info = release_entry,
                       .get_dyn_info_list_addr = no_dynamic_entries,
                       .access_mem = access_memory,
                       .access_reg = access_register,
                   }};
    // A new address space has no cache, which suits us: each address is asked about once.
    space = libunwind.create_space(&accessors.known, 0);
    if (!space || !start_without_pipe())
        return false;
    getcontext(&probe_context);
    sigfillset(&probe_context.uc_sigmask);
    prepare_context();
    context_exit = arch_context_exit(&probe_context);
    SHARE(is_loaded, true);
    return true;
}

bool rule_probe_is_calling(void) {
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)probe_stack < sizeof probe_stack;
}

bool rule_probe_is_loaded(void) {
    return SHARED(is_loaded);
}
