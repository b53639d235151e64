// usage: show_layout MINOR < RUNTIME. Prints what cpython/ makes of the start of a _PyRuntime.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "cpython/layout.c"
#include "cpython/objects.c"
// NOLINTEND(bugprone-suspicious-include)

#include <stdio.h>
#include <stdlib.h>

#define SHOW(layout, name) printf("%s %u\n", #name, (layout)->name)

static void show_frames(const struct python_layout *layout) {
    SHOW(layout, object_header_bytes), SHOW(layout, ascii_text), SHOW(layout, wide_text);
    SHOW(layout, thread.frame), SHOW(layout, frame.code), SHOW(layout, frame.previous);
    SHOW(layout, frame.instruction), SHOW(layout, frame.mark), SHOW(layout, frame.copy_index);
    SHOW(layout, code.name), SHOW(layout, code.file), SHOW(layout, code.line_table);
    SHOW(layout, code.first_line), SHOW(layout, code.bytecode), SHOW(layout, code.copies);
}

static void show_objects(const struct object_layout *layout) {
    SHOW(layout, tuple_items), SHOW(layout, type_qualified_name), SHOW(layout, type_shared_keys);
    SHOW(layout, code_local_names), SHOW(layout, code_stack_size), SHOW(layout, frame.locals);
    SHOW(layout, frame.top), SHOW(layout, frame.in_frame_object), SHOW(layout, frame.in_generator);
    SHOW(layout, frame.generator_state), SHOW(layout, frame.cleared_state);
    SHOW(layout, runtime_interpreters), SHOW(layout, interpreter_threads);
    SHOW(layout, thread_dict), SHOW(layout, thread_context);
}

int main(int count, char **words) {
    uint64_t runtime[PYTHON_RUNTIME_WORDS] = {0};
    struct python_layout layout;
    if (!fread(runtime, 1, sizeof runtime, stdin) ||
        !(python_layout_from_runtime(runtime, &layout) ||
          python_layout_from_table((unsigned)strtoul(words[count - 1], NULL, 10), &layout)))
        return 1;
    show_frames(&layout);
    const struct object_layout *objects = object_layout_of(&(struct ledger_python){
        .minor_version = layout.minor_version, .object_header_bytes = layout.object_header_bytes});
    if (objects)
        show_objects(objects);
    return 0;
}
