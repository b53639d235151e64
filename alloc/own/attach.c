// The part of `heaptally attach` that runs inside the program: it starts the sampler, and maps room
// for the code that the command then writes.
//
// It runs on a borrowed thread that holds the loader's locks, and may allocate. It installs no
// handler, for signals, exit or fork: a late fork handler would take our locks before the
// program's.
#include "alloc/base/shim.h"
#include "alloc/own/fresh_start.h"
#include "alloc/own/slots.h"
#include "alloc/own/visits.h"
#include "alloc/own_imports.h"
#include "dump/runtime/runtime.h"
#include "sampler/ledger/ledger.h"
#include "sampler/os/loaded_symbols.h"
#include "sampler/unwind/rule_cache.h"
#include "sampler/unwind/rule_probe.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define NO_MEMORY "it has no memory for the profiler"

// The loader knows a file by its path in /proc. A debugger would open that path in its own process,
// and might wait for good on a pipe.
static void rename_module(const struct link_map *module) {
    static const char NAME[] = "heaptally";
    memcpy(module->l_name, NAME, sizeof NAME);
}

// The command has given our copies names of their own, so that the program never gets them for its.
// They were built for the command's glibc, and if they do not load, the program's system may have
// one.
static bool load_unwinder(const struct attach_request *request) {
    void *library = NULL;
    for (size_t i = 1; i < MOST_ATTACH_FILES && request->paths[i][0]; i++) {
        struct link_map *module;
        library = dlopen(request->paths[i], RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
        if (library && dlinfo(library, RTLD_DI_LINKMAP, &module) == 0)
            rename_module(module);
    }
    return library ? rule_probe_use(library) : rule_probe_load();
}

static void add_code(struct code_piece *piece, const char *code, uint64_t operand, size_t bytes) {
    size_t length = strlen(code);
    memcpy(piece->bytes + piece->size, code, length);
    memcpy(piece->bytes + piece->size + length, &operand, bytes);
    piece->size += length + bytes;
}

// The tests of alloc/steps_x86_64.inc, in a form that can run far from this library.
static void write_fast_tests(struct attachment *attachment) {
    struct fast_test size = {0}, filter = {0};
    uint64_t countdown = attachment->countdown_offset;
    add_code(&size.test, "\x64\x48\x29\x3c\x25", countdown, 4);        // sub %rdi, %fs:countdown
    add_code(&size.test, "\x76", 0, 0);                                // jbe
    add_code(&size.undo, "\x64\x48\x01\x3c\x25", countdown, 4);        // add %rdi, %fs:countdown
    add_code(&filter.test, "\x48\xa1", (uintptr_t)&address_filter, 8); // mov address_filter, %rax
    add_code(&filter.test, "\x4c\x69\xdf", FILTER_MULTIPLIER, 4);      // imul $.., %rdi, %r11
    add_code(&filter.test, "\x49\xc1\xeb", FILTER_SHIFT, 1);           // shr $.., %r11
    add_code(&filter.test, "\x44\x23\x58", FILTER_MASK_OFFSET, 1);     // and mask(%rax), %r11d
    add_code(&filter.test, "\x42\x80\x3c\x18", 0, 1);                  // cmpb $0, (%rax, %r11)
    add_code(&filter.test, "\x75", 0, 0);                              // jne
    attachment->malloc_test = size;
    attachment->free_test = filter;
}

EXPORTED const char *heaptally_attach(const struct attach_request *request);
static __typeof__(heaptally_attach) attach;

static const char *prepare(const struct attach_request *request) {
    struct attachment *attachment = &kept.attachment;
    rename_module(own_module());
    runtime_init(&errno, getauxval(AT_PAGESZ), strerrordesc_np);
    own_imports_repair();
    has_started = true;
    if (!rule_probe_is_loaded() && !load_unwinder(request))
        return "libunwind could not be started in it";
    attachment->first_thunk = (uintptr_t)slot_thunks;
    attachment->countdown_offset = (char *)&sampler_countdown - (char *)__builtin_thread_pointer();
    attachment->ledger_pointer_address = (uintptr_t)&ledger_anchor.ledger_address;
    write_fast_tests(attachment);
    if (!visits_count() || !fresh_start_prepare())
        return NO_MEMORY;
    attachment->attach_function = (uintptr_t)attach;
    return NULL;
}

// Lower addresses are tried first: the heap of brk grows upwards from the program.
static uint64_t map_code_area(uint64_t near) {
    const uint64_t step = MIB, size = (uint64_t)MOST_SLOTS * SLOT_CODE_BYTES;
    for (int direction = -1; direction <= 1; direction += 2)
        for (uint64_t distance = step; distance < CODE_AREA_REACH / 2; distance += distance / 8) {
            uint64_t wanted = (near + direction * distance) & -(uint64_t)SMALLEST_PAGE;
            void *area = wanted < step
                             ? NULL
                             : pages_map_at((void *)wanted, size, PROT_READ | PROT_EXEC,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1);
            if (area)
                return (uintptr_t)area;
        }
    return 0;
}

static bool have_code_area(uint64_t near) {
    for (size_t i = 0; i < MOST_CODE_AREAS; i++) {
        uint64_t *area = &kept.attachment.code_areas[i];
        if (!*area)
            return (*area = map_code_area(near)) != 0;
        if (is_within_reach(*area, near))
            return true;
    }
    return false;
}

static bool start_sampler(const struct attach_request *request) {
    static const struct sampler_client *const CLIENTS[] = {&HEAP_CLIENT, NULL};
    static struct settings settings;
    settings_set_defaults(&settings);
    settings.rate = request->rate;
    if (!sampler_start(&settings, CLIENTS))
        return false;
    SHARE(ledger_anchor.ledger_address, 0);
    ledger_set_flag(LEDGER_OWN_MALLOC);
    ledger_set_flag(LEDGER_ATTACHED);
    ledger->anonymous_bytes_at_attach = request->anonymous_bytes;
    kept.attachment.ledger_address = (uintptr_t)ledger;
    return true;
}

static const char *attach(const struct attach_request *request) {
    if (request->version != ATTACHMENT_VERSION)
        return "the library is of another version than the command";
    const char *problem = kept.attachment.attach_function ? NULL : prepare(request);
    if (problem)
        return problem;
    for (size_t i = 0; i < MOST_CODE_AREAS && request->near[i]; i++)
        if (!have_code_area(request->near[i]))
            return "it has no room for code near its allocator, or may not map any";
    if (!visits_refuse())
        return ATTACH_IS_BUSY;
    // The thread that holds this lock may have held one of libunwind's too.
    if (rule_cache_lock_is_stuck())
        return "it was forked while its parent was taking a sample";
    fresh_start();
    if (!start_sampler(request))
        return NO_MEMORY;
    visits_admit();
    return NULL;
}

const char *heaptally_attach(const struct attach_request *request) {
    return allocator_awaits_attach() ? attach(request) : "heaptally has been preloaded into it";
}
