// Prints what the headers of the Python that it is built with say, in the terms of cpython/.
#if __has_include(<Python.h>)
#define Py_BUILD_CORE 1
#define NDEBUG
#include <Python.h>

#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_genobject.h>
#include <internal/pycore_interpframe.h>
#endif

#define SHOW(name, value) printf("%s %zu\n", #name, (size_t)(value))
#define OFFSET(name, type, field) SHOW(name, offsetof(type, field))

static void show_frames(void) {
    SHOW(object_header_bytes, sizeof(PyObject));
    SHOW(ascii_text, sizeof(PyASCIIObject));
    SHOW(wide_text, sizeof(PyCompactUnicodeObject));
    OFFSET(code.file, PyCodeObject, co_filename);
    OFFSET(code.line_table, PyCodeObject, co_linetable);
    OFFSET(code.first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION >= 11
    OFFSET(code.name, PyCodeObject, co_qualname);
    OFFSET(code.bytecode, PyCodeObject, co_code_adaptive);
    OFFSET(frame.previous, _PyInterpreterFrame, previous);
#endif
#if PY_MINOR_VERSION >= 13
    OFFSET(thread.frame, PyThreadState, current_frame);
    OFFSET(frame.code, _PyInterpreterFrame, f_executable);
    OFFSET(frame.instruction, _PyInterpreterFrame, instr_ptr);
    OFFSET(frame.mark, _PyInterpreterFrame, owner);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
    OFFSET(frame.copy_index, _PyInterpreterFrame, tlbc_index);
    OFFSET(code.copies, PyCodeObject, co_tlbc);
#endif
}

static void show_objects(void) {
#ifndef Py_GIL_DISABLED
    OFFSET(tuple_items, PyTupleObject, ob_item);
    OFFSET(type_qualified_name, PyHeapTypeObject, ht_qualname);
    OFFSET(type_shared_keys, PyHeapTypeObject, ht_cached_keys);
    OFFSET(code_stack_size, PyCodeObject, co_stacksize);
    OFFSET(thread_dict, PyThreadState, dict);
    OFFSET(thread_context, PyThreadState, context);
#if PY_MINOR_VERSION >= 11
    OFFSET(code_local_names, PyCodeObject, co_localsplusnames);
    OFFSET(frame.locals, _PyInterpreterFrame, localsplus);
    OFFSET(frame.in_frame_object, PyFrameObject, _f_frame_data);
    OFFSET(frame.in_generator, PyGenObject, gi_iframe);
    OFFSET(frame.generator_state, PyGenObject, gi_frame_state);
    SHOW(frame.cleared_state, FRAME_CLEARED);
#endif
#if PY_MINOR_VERSION >= 14
    OFFSET(frame.top, _PyInterpreterFrame, stackpointer);
#elif PY_MINOR_VERSION >= 11
    OFFSET(frame.top, _PyInterpreterFrame, stacktop);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    OFFSET(runtime_interpreters, _PyRuntimeState, interpreters.head);
    OFFSET(interpreter_threads, PyInterpreterState, threads.head);
#endif
#endif
}

int main(void) {
    show_frames();
    show_objects();
    return 0;
}
#endif
