#include "tools/scan/check/exit_caller.h"

#include "tools/scan/modules.h"

#include <elfutils/libdwfl.h>
#include <string.h>

// By DWARF's numbers. The other registers mean nothing after a call.
#if defined(__x86_64__)
static const unsigned STACK_POINTER = 7, CALLEE_SAVED[] = {3, 6, 12, 13, 14, 15};
#elif defined(__aarch64__)
static const unsigned STACK_POINTER = 31,
                      CALLEE_SAVED[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29};
#endif

enum { MOST_FRAMES = 16 };

struct walk {
    struct scanned_thread *thread;
    Dwfl *session;
    uint64_t saved[COUNT_OF(CALLEE_SAVED)];
    unsigned depth;
    bool has_left_exit; // the last frame was one of those functions
};

static bool is_exit_function(const char *name) {
    static const char *const NAMES[] = {"exit", "_exit", "_Exit", "quick_exit", "hook_exit"};
    for (size_t i = 0; name && i < COUNT_OF(NAMES); i++)
        if (strcmp(name, NAMES[i]) == 0)
            return true;
    return false;
}

static int visit_frame(Dwfl_Frame *frame, void *context) {
    struct walk *walk = context;
    // libdw may call a register unknown if the last function did not touch it.
    for (size_t i = 0; i < COUNT_OF(CALLEE_SAVED); i++)
        dwfl_frame_reg(frame, CALLEE_SAVED[i], &walk->saved[i]);
    Dwarf_Addr pc, stack_pointer;
    if ((walk->has_left_exit || !walk->depth) &&
        dwfl_frame_reg(frame, STACK_POINTER, &stack_pointer) == 0) {
        memset(walk->thread->registers, 0, sizeof walk->thread->registers);
        memcpy(walk->thread->registers, walk->saved, sizeof walk->saved);
        // It may be all that points to a fiber's stack.
        walk->thread->registers[COUNT_OF(CALLEE_SAVED)] = stack_pointer;
        walk->thread->stack_pointer = stack_pointer;
        walk->thread->waits_at = 0;
    }
    bool is_interrupted;
    if (++walk->depth == MOST_FRAMES || !dwfl_frame_pc(frame, &pc, &is_interrupted))
        return DWARF_CB_ABORT;
    pc -= !is_interrupted; // a return address may be past the end of its function
    Dwfl_Module *module = dwfl_addrmodule(walk->session, pc);
    const char *path = dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    if (!path || !is_runtime_file(basename(path)))
        return DWARF_CB_ABORT;
    walk->has_left_exit = is_exit_function(dwfl_module_addrname(module, pc));
    return DWARF_CB_OK;
}

// The names that matter are exported, and libc's debug file takes longer to open than a scan.
static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word crc, char **found) {
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)crc,
        (void)found;
    return -1;
}

void unwind_to_exit_caller(struct scanned_thread *thread) {
    static const Dwfl_Callbacks CALLBACKS = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = find_no_debug_file};
    struct walk walk = {thread, .session = dwfl_begin(&CALLBACKS)};
    if (walk.session && dwfl_linux_proc_report(walk.session, thread->id) == 0 &&
        dwfl_report_end(walk.session, NULL, NULL) == 0 &&
        dwfl_linux_proc_attach(walk.session, thread->id, true) == 0)
        dwfl_getthread_frames(walk.session, thread->id, visit_frame, &walk);
    dwfl_end(walk.session);
}
