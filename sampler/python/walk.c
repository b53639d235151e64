#include "sampler/python/walk.h"

#include "dump/base/settings.h"
#include "sampler/ledger/stacks.h"
#include "sampler/os/find_object.h"

#include <link.h>

enum {
    FIRST_SHIM_OWNER = 3, // FRAME_OWNED_BY_CSTACK, and later FRAME_OWNED_BY_INTERPRETER
    FIRST_VERSION_WITH_THREAD_LOCAL_STATE = 15,
    // A stack has no room for more, even if every other frame is a stub that is left out.
    // The limit also ends a walk of damaged frames that go round in a circle.
    MOST_FRAMES = 2 * DEPTH_MAX,
};

static bool ends_run(struct python_walk *walk, uintptr_t frame) {
    const struct python_layout *layout = walk->layout;
    if (layout->runs == RUN_IS_ONE_FRAME)
        return true;
    uintptr_t mark = probed_field(&walk->known, frame, layout->frame.mark, 1);
    return layout->runs == RUN_ENDS_AT_MARK ? mark != 0 : mark >= FIRST_SHIM_OWNER;
}

static uintptr_t previous_frame(struct python_walk *walk, uintptr_t frame) {
    return probed_word(&walk->known, frame, walk->layout->frame.previous);
}

// Measures the run that starts at walk->frame.
static void find_run(struct python_walk *walk) {
    const struct python_layout *layout = walk->layout;
    unsigned most = MOST_FRAMES - walk->frames_seen;
    uintptr_t last = most ? walk->frame : 0;
    walk->run_frames = last != 0;
    for (uintptr_t next; walk->run_frames < most && last && !ends_run(walk, last) &&
                         (next = previous_frame(walk, last));
         last = next)
        walk->run_frames++;
    walk->frames_seen += walk->run_frames;
    if (layout->runs == RUN_ENDS_AT_SHIM) {
        walk->run_address = walk->run_frames < most ? last : 0;
    } else {
        walk->run_address = walk->cframe;
        walk->cframe = probed_word(&walk->known, walk->cframe, layout->cframe.previous);
    }
}

static void begin(struct python_walk *walk, const struct python_interpreter *interpreter) {
    const struct python_layout *layout = walk->layout = &interpreter->layout;
    if (!SHARED(interpreter->calls_our_hooks))
        probed_forget();
    walk->known = probed_begin();
    uintptr_t thread = (uintptr_t)interpreter->thread_state();
    if (layout->thread.cframe)
        walk->cframe = probed_word(&walk->known, thread, layout->thread.cframe);
    walk->frame = layout->thread.frame
                      ? probed_word(&walk->known, thread, layout->thread.frame)
                      : probed_word(&walk->known, walk->cframe, layout->cframe.frame);
    find_run(walk);
}

static bool is_in_loader(uintptr_t code_address) {
    struct dl_find_object loader;
    return find_object(_r_debug.r_brk, &loader) &&
           code_address >= (uintptr_t)loader.dlfo_map_start &&
           code_address < (uintptr_t)loader.dlfo_map_end;
}

void python_walk_pass(struct python_walk *walk, uintptr_t code_address) {
    const struct python_interpreter *interpreter = SHARED(python_interpreter);
    if (walk->layout || walk->has_passed_loader || !interpreter)
        return;
    if (code_address >= SHARED(interpreter->start) && code_address < SHARED(interpreter->limit))
        begin(walk, interpreter);
    // A library reads a thread-local through the loader's table for the thread, and the loader may
    // be allocating in order to replace that very table.
    else if (interpreter->layout.minor_version >= FIRST_VERSION_WITH_THREAD_LOCAL_STATE)
        walk->has_passed_loader = is_in_loader(code_address);
}

bool python_walk_take_run(struct python_walk *walk, uint16_t **units, unsigned *room) {
    bool is_full = false;
    for (; walk->run_frames && *room && !is_full; walk->run_frames--) {
        bool is_shim = walk->layout->runs == RUN_ENDS_AT_SHIM && ends_run(walk, walk->frame);
        uint32_t number = is_shim ? 0
                                  : python_describe(walk->layout, &walk->known, walk->frame,
                                                    &walk->memo, &is_full);
        if (number) {
            *units = stack_put_frame(*units, number);
            --*room;
        }
        walk->frame = previous_frame(walk, walk->frame);
    }
    if (!walk->run_frames)
        find_run(walk);
    return !is_full;
}
