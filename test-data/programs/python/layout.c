/* Prints each figure of lib/python/layout.[ch] that differs from the headers it is compiled with.
 */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <structmember.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 12
#include <internal/pycore_object.h>
#include <internal/pycore_obmalloc.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif

#include "python/layout.c"

#define SAME(ours, theirs) \
    ((long)(ours) == (long)(theirs) ? checked++ : printf("%s is %ld\n", #ours, (long)(theirs)))
#define AT(ours, type, member) SAME(ours, offsetof(type, member))

static int checked;

static void check_constants(void)
{
    AT(PY_TYPE, PyObject, ob_type);
    AT(PY_SIZE, PyVarObject, ob_size);
    AT(PY_SIZE, PyASCIIObject, length);
    SAME(PY_LINKS_SIZE, sizeof(PyGC_Head));
    AT(PY_TYPE_NAME, PyTypeObject, tp_name);
    AT(PY_TYPE_BASIC_SIZE, PyTypeObject, tp_basicsize);
    AT(PY_TYPE_ITEM_SIZE, PyTypeObject, tp_itemsize);
    AT(PY_TYPE_FLAGS, PyTypeObject, tp_flags);
    AT(PY_TYPE_WEAK_LIST, PyTypeObject, tp_weaklistoffset);
    AT(PY_TYPE_MEMBERS, PyTypeObject, tp_members);
    AT(PY_TYPE_BASE, PyTypeObject, tp_base);
    AT(PY_TYPE_DICT, PyTypeObject, tp_dict);
    AT(PY_TYPE_DICT_OFFSET, PyTypeObject, tp_dictoffset);
    SAME(PY_MEMBER_SIZE, sizeof(PyMemberDef));
    AT(PY_STR_STATE, PyASCIIObject, state);
    AT(PY_BYTES_DATA, PyBytesObject, ob_sval);
    AT(PY_LIST_ITEMS, PyListObject, ob_item);
    AT(PY_SET_TABLE, PySetObject, table);
    AT(PY_SET_SMALL_TABLE, PySetObject, smalltable);
    SAME(PY_SET_SMALL_ENTRIES, PySet_MINSIZE);
    AT(PY_DICT_KEYS, PyDictObject, ma_keys);
    AT(PY_DICT_VALUES, PyDictObject, ma_values);
    AT(PY_CELL_VALUE, PyCellObject, ob_ref);
    AT(PY_WEAK_TARGET, PyWeakReference, wr_object);
    AT(PY_WEAK_LINKS, PyWeakReference, wr_prev);
    AT(PY_THREAD_NEXT, PyThreadState, next);
    AT(PY_THREAD_INTERPRETER, PyThreadState, interp);
    SAME(PY_GENERATION_SIZE, sizeof(struct gc_generation));
    SAME(PY_FLAG_HEAP_TYPE, Py_TPFLAGS_HEAPTYPE);
    SAME(PY_FLAG_READY, Py_TPFLAGS_READY);
    SAME(PY_FLAG_COLLECTED, Py_TPFLAGS_HAVE_GC);
    SAME(PY_FLAG_EXCEPTION, Py_TPFLAGS_BASE_EXC_SUBCLASS);
    SAME(PY_FLAG_TYPE, Py_TPFLAGS_TYPE_SUBCLASS);
    PyASCIIObject text = {.state = {.kind = 1, .compact = 1, .ascii = 1}};
    SAME(PY_STR_PLAIN_ASCII, *(unsigned char *)&text.state);
}

static void check_objects(const struct python_layout *layout)
{
    SAME(layout->ascii_size, sizeof(PyASCIIObject));
    SAME(layout->unicode_size, sizeof(PyCompactUnicodeObject));
    AT(layout->tuple_items, PyTupleObject, ob_item);
    AT(layout->exception_traceback, PyBaseExceptionObject, traceback);
    SAME(layout->heap_type.size, sizeof(PyHeapTypeObject));
    AT(layout->heap_type.name, PyHeapTypeObject, ht_name);
    AT(layout->heap_type.cached_keys, PyHeapTypeObject, ht_cached_keys);
    AT(layout->function.code, PyFunctionObject, func_code);
    AT(layout->function.globals, PyFunctionObject, func_globals);
    AT(layout->function.defaults, PyFunctionObject, func_defaults);
    AT(layout->function.closure, PyFunctionObject, func_closure);
    AT(layout->code.arguments, PyCodeObject, co_argcount);
    AT(layout->code.first_line, PyCodeObject, co_firstlineno);
    AT(layout->code.file, PyCodeObject, co_filename);
    AT(layout->code.names, PyCodeObject, co_names);
    AT(layout->thread.id, PyThreadState, thread_id);
    AT(layout->interpreter.generations - PY_GENERATIONS_AFTER_ENABLED, PyInterpreterState,
       gc.enabled);
}

#if PY_MINOR_VERSION < 11
static void check_frames(const struct python_layout *layout)
{
#if PY_MINOR_VERSION == 9
    AT(layout->code.lines, PyCodeObject, co_lnotab);
#else
    AT(layout->code.lines, PyCodeObject, co_linetable);
#endif
    AT(layout->code.name, PyCodeObject, co_name);
    AT(layout->code.locals, PyCodeObject, co_varnames);
    AT(layout->code.cells, PyCodeObject, co_cellvars);
    AT(layout->code.free_variables, PyCodeObject, co_freevars);
    AT(layout->frame.previous, PyFrameObject, f_back);
    AT(layout->frame.code, PyFrameObject, f_code);
    AT(layout->frame.globals, PyFrameObject, f_globals);
    AT(layout->frame.position, PyFrameObject, f_lasti);
    AT(layout->frame.locals, PyFrameObject, f_localsplus);
    AT(layout->generator.frame, PyGenObject, gi_frame);
    AT(layout->thread.frame, PyThreadState, frame);
    AT(layout->thread.trash, PyThreadState, trash_delete_later);
    AT(layout->interpreter.threads, PyInterpreterState, tstate_head);
}
#else
static void check_frames(const struct python_layout *layout)
{
    SAME(PY_FLAG_MANAGED_DICT, Py_TPFLAGS_MANAGED_DICT);
    AT(layout->code.name, PyCodeObject, co_qualname);
    AT(layout->code.lines, PyCodeObject, co_linetable);
    AT(layout->code.instructions, PyCodeObject, co_code_adaptive);
    AT(layout->code.locals, PyCodeObject, co_localsplusnames);
    AT(layout->frame.previous, _PyInterpreterFrame, previous);
    AT(layout->frame.globals, _PyInterpreterFrame, f_globals);
    AT(layout->frame.locals, _PyInterpreterFrame, localsplus);
    AT(layout->frame.in_object, PyFrameObject, _f_frame_data);
    AT(PY_FRAME_OBJECT_FRAME, PyFrameObject, f_frame);
    AT(layout->generator.frame, PyGenObject, gi_iframe);
    AT(layout->generator.state, PyGenObject, gi_frame_state);
    AT(layout->interpreter.threads, PyInterpreterState, threads.head);
#if PY_MINOR_VERSION == 11
    AT(layout->frame.entry, _PyInterpreterFrame, is_entry);
    AT(layout->thread.trash, PyThreadState, trash_delete_later);
#else
    SAME(PY_FLAG_MANAGED_WEAK_LIST, Py_TPFLAGS_MANAGED_WEAKREF);
    SAME(layout->pool_size, POOL_SIZE);
    AT(layout->frame.entry, _PyInterpreterFrame, owner);
    SAME(layout->frame.least_entry, FRAME_OWNED_BY_FRAME_OBJECT + 1);
#endif
#if PY_MINOR_VERSION == 12
    AT(layout->thread.trash, PyThreadState, trash.delete_later);
#endif
#if PY_MINOR_VERSION < 13
    AT(layout->frame.code, _PyInterpreterFrame, f_code);
    AT(layout->frame.position, _PyInterpreterFrame, prev_instr);
    AT(layout->thread.frame, PyThreadState, cframe);
    AT(layout->thread.in_c_frame, _PyCFrame, current_frame);
#else
    SAME(PY_FLAG_INLINE_VALUES, Py_TPFLAGS_INLINE_VALUES);
    SAME(PY_MANAGED_DICT, MANAGED_DICT_OFFSET);
    AT(layout->frame.code, _PyInterpreterFrame, f_executable);
    AT(layout->frame.position, _PyInterpreterFrame, instr_ptr);
    AT(layout->thread.frame, PyThreadState, current_frame);
    AT(layout->thread.trash, PyThreadState, delete_later);
#endif
}
#endif

int main(void)
{
    const struct python_layout *layout = python_layout_of(PY_MINOR_VERSION);
    check_constants();
    check_objects(layout);
    check_frames(layout);
    printf("%d agree\n", checked);
}
