#include "cpython/heap/roots.h"

#include "cpython/heap/references.h"
#include "cpython/heap/types.h"

#include <string.h>

struct finder {
    struct heap *heap;
    start_list starts;
};

static void add_start(struct finder *finder, enum rank rank, uint64_t address) {
    *ARRAY_EXTEND(finder->starts, 1) = (struct start){rank, address};
}

static struct text global_text(struct heap *heap, uint64_t globals, const char *key) {
    return str_at(heap, dict_value(heap, globals, key));
}

// multiprocessing imports the script under the second name.
static bool is_script(const struct text *name) {
    return strcmp(name->bytes, "__main__") == 0 || strcmp(name->bytes, "__mp_main__") == 0;
}

struct text module_name(struct heap *heap, uint64_t globals) {
    struct text name = global_text(heap, globals, "__name__");
    struct text path = is_script(&name) ? global_text(heap, globals, "__file__") : (struct text){0};
    const char *file = basename(path.bytes);
    size_t length = strcspn(file, ".");
    if (length && file[0] != '<') {
        memcpy(name.bytes, file, length);
        name.bytes[length] = '\0';
    }
    return name;
}

static void add_module(void *context, const struct reference *reference) {
    struct finder *finder = context;
    struct heap *heap = finder->heap;
    if (reference->kind != REFERENCE_VALUE ||
        kind_of_object(heap, reference->target) != KIND_MODULE)
        return;
    uint64_t globals = word_of(heap, reference->target, MODULE_DICT);
    struct text name = global_text(heap, globals, "__name__");
    struct text file = global_text(heap, globals, "__file__");
    add_start(finder,
              is_script(&name)                                          ? RANK_SCRIPT
              : strcmp(name.bytes, "threading") == 0                    ? RANK_THREADING
              : file.bytes[0] && heap->process->is_own_file(file.bytes) ? RANK_OWN_MODULE
                                                                        : RANK_LIBRARY_MODULE,
              reference->target);
}

// Each interpreter has a sys of its own. Finding them among the objects takes no offsets into the
// interpreter's state, which change from version to version.
static void add_modules(struct finder *finder) {
    struct heap *heap = finder->heap;
    ARRAY_EACH (module, heap->modules) {
        uint64_t globals = word_of(heap, *module, MODULE_DICT);
        if (strcmp(global_text(heap, globals, "__name__").bytes, "sys") != 0)
            continue;
        uint32_t table = object_at(heap, dict_value(heap, globals, "modules"));
        if (table != NO_NODE)
            each_reference(heap, table, &(struct visitor){add_module, finder});
    }
}

static uint64_t innermost_frame(struct heap *heap, uint64_t thread) {
    const struct python_layout *layout = &heap->layout;
    if (layout->thread.frame)
        return word_of(heap, thread, layout->thread.frame);
    return word_of(heap, word_of(heap, thread, layout->thread.cframe), layout->cframe.frame);
}

// A running thread's frames change as they are read, and may then go round in a circle.
static void add_thread(struct finder *finder, uint64_t thread) {
    enum { MOST_FRAMES = 4096 };
    struct heap *heap = finder->heap;
    size_t first = finder->starts.count;
    uint64_t frame = innermost_frame(heap, thread);
    for (int i = 0; frame && i < MOST_FRAMES && spend(heap, WORD); i++) {
        uint64_t code = code_of_frame(heap, frame);
        if (code) {
            struct text file = str_at(heap, word_of(heap, code, heap->layout.code.file));
            add_start(finder,
                      heap->process->is_own_file(file.bytes) ? RANK_OWN_FRAME : RANK_LIBRARY_FRAME,
                      frame);
        }
        frame = word_of(heap, frame, heap->layout.frame.previous);
    }
    for (size_t low = first, high = finder->starts.count; low + 1 < high; low++, high--) {
        struct start inner = finder->starts.items[low];
        finder->starts.items[low] = finder->starts.items[high - 1];
        finder->starts.items[high - 1] = inner;
    }
    add_start(finder, RANK_THREAD_STATE, word_of(heap, thread, heap->objects->thread_dict));
    add_start(finder, RANK_THREAD_STATE, word_of(heap, thread, heap->objects->thread_context));
}

static void add_threads(struct finder *finder) {
    enum { MOST_STARTS = 1 << 20, MOST_INTERPRETERS = 1024 };
    // Where _Py_DebugOffsets has them.
    enum { INTERPRETERS_AT = 5 * WORD, NEXT_AT = 8 * WORD, THREADS_AT = 9 * WORD };
    struct heap *heap = finder->heap;
    uint64_t runtime = heap->process->interpreter.runtime;
    uint64_t interpreters = heap->objects->runtime_interpreters, next = 0;
    uint64_t threads = heap->objects->interpreter_threads;
    if (!interpreters) {
        interpreters = word_of(heap, runtime, INTERPRETERS_AT);
        next = word_of(heap, runtime, NEXT_AT);
        threads = word_of(heap, runtime, THREADS_AT);
    }
    uint64_t interpreter = word_of(heap, runtime, interpreters);
    for (int i = 0; interpreter && i < MOST_INTERPRETERS; i++) {
        for (uint64_t thread = word_of(heap, interpreter, threads);
             thread && word_of(heap, thread, THREAD_INTERPRETER) == interpreter &&
             finder->starts.count < MOST_STARTS;
             thread = word_of(heap, thread, THREAD_NEXT))
            add_thread(finder, thread);
        interpreter = word_of(heap, interpreter, next);
    }
}

start_list find_starts(struct heap *heap) {
    struct finder finder = {.heap = heap};
    add_modules(&finder);
    if (finder.starts.count)
        add_threads(&finder);
    return finder.starts;
}
