#include "sampler/unwind/rule_probe.h"

#include "dump/base/other_stack.h"
#include "sampler/ledger/ledger.h"
#include "sampler/os/arch.h"
#include "sampler/os/loaded_code.h"
#include "sampler/os/pages.h"

#include <errno.h>
#include <libunwind.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// Linking libunwind would put its _Unwind_* and backtrace in the place of the program's.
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

static _Alignas(16) char probe_stack[64 * KIB]; // the program's thread may have very little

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
    // Reads inside the module are not checked: the program's own exceptions trust its tables too.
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

// No handler of the program's may run on our stack.
static void step_on_own_stack(void) {
    uint64_t usual;
    bool is_blocked = syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){UINT64_MAX}, &usual,
                              sizeof usual) == 0;
    arch_call_on_stack(probe_stack + sizeof probe_stack, take_step);
    if (is_blocked)
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &usual, NULL, sizeof usual);
}

// A guessed return address can point anywhere.
static bool is_signal_return(uintptr_t code) {
    uint32_t words[2];
    memcpy(words, ARCH_SIGNAL_RETURN_CODE, sizeof words);
    return code % sizeof *words == 0 && pages_word_is(code, words[0]) &&
           pages_word_is(code + sizeof *words, words[1]);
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
    step_on_own_stack();
    // The loader's entry point, which runs the constructors, is its one part with no unwind entry.
    if (probe.rule.step == STEP_GUESS && object->dlfo_link_map->l_addr == _r_debug.r_ldbase)
        probe.rule.step = STEP_OUTERMOST;
    return probe.rule;
}

static int refuse_pipe(void) {
    errno = EMFILE;
    return -1;
}

static int pretend_to_succeed(void) {
    return 0;
}

struct stand_in {
    const char *name;
    void *function;
};

static void *swap_with_stand_in(const char *name, void *bound, void *stand_ins) {
    for (struct stand_in *each = stand_ins; each->name; each++)
        if (strcmp(name, each->name) == 0) {
            void *function = each->function;
            each->function = bound;
            return function;
        }
    return bound;
}

// At its first cursor, libunwind before 1.8 prepares for local walks, which we never ask for. It
// calls mincore, for which systemd's usual filter kills. And it opens a pipe, which a program that
// uses the same libunwind would read and write even after it has closed and reused the numbers. So
// those imports are replaced for the length of that one call.
static bool make_first_cursor(void *library) {
    struct stand_in stand_ins[] = {
        {"pipe", refuse_pipe}, {"pipe2", refuse_pipe}, {"mincore", pretend_to_succeed}, {0}};
    struct link_map *module;
    if (dlinfo(library, RTLD_DI_LINKMAP, &module) != 0 ||
        !library_rebind_imports(module, swap_with_stand_in, stand_ins))
        return false;
    unw_cursor_t cursor;
    libunwind.init_remote(&cursor, space, &probe);
    return library_rebind_imports(module, swap_with_stand_in, stand_ins);
}

// Where the function of every context from makecontext returns to.
static uintptr_t find_context_exit(void) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = probe_stack, .ss_size = sizeof probe_stack};
    makecontext(&context, take_step, 0);
    return arch_context_exit(&context);
}

#define NAME_OF(function) NAME_OF_EXPANDED(function)
#define NAME_OF_EXPANDED(function) #function

#ifndef UNWIND_LIBRARY_PREFIX // packaging/archive.sh brings a copy under a name of its own
#define UNWIND_LIBRARY_PREFIX ""
#endif

bool rule_probe_load(void) {
    // Some builds call their own functions by name, and would otherwise get any that the program
    // has.
    return rule_probe_use(
        dlopen(UNWIND_LIBRARY_PREFIX ARCH_UNWIND_LIBRARY, RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND));
}

bool rule_probe_use(void *library) {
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
    if (!space || !make_first_cursor(library))
        return false;
    context_exit = find_context_exit();
    SHARE(is_loaded, true);
    return true;
}

bool rule_probe_is_calling(void) {
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)probe_stack < sizeof probe_stack;
}

bool rule_probe_is_loaded(void) {
    return SHARED(is_loaded);
}
