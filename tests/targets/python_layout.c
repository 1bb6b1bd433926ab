// Prints a row of kLayouts, and the constants that go with it, from one Python's own headers.

#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define NUMBER(value) printf("%d ", (int)(value))
#define AT(type, field) NUMBER(offsetof(type, field))
#define NONE NUMBER(-1)

static void print_thread(void) {
  AT(PyThreadState, thread_id);
#if PY_MINOR_VERSION <= 10
  AT(PyThreadState, frame), NONE;
#elif PY_MINOR_VERSION <= 12
  AT(PyThreadState, cframe), AT(_PyCFrame, current_frame);
#else
  AT(PyThreadState, current_frame), NONE;
#endif
}

static void print_frame(void) {
#if PY_MINOR_VERSION <= 10
  AT(PyFrameObject, f_back), AT(PyFrameObject, f_code), AT(PyFrameObject, f_lasti);
#elif PY_MINOR_VERSION <= 12
  AT(_PyInterpreterFrame, previous), AT(_PyInterpreterFrame, f_code);
  AT(_PyInterpreterFrame, prev_instr);
#else
  AT(_PyInterpreterFrame, previous), AT(_PyInterpreterFrame, f_executable);
  AT(_PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 9
  AT(PyFrameObject, f_executing), NONE;
#elif PY_MINOR_VERSION == 10
  AT(PyFrameObject, f_state), NONE;
#elif PY_MINOR_VERSION <= 13
  AT(_PyInterpreterFrame, stacktop), AT(_PyInterpreterFrame, owner);
#else
  NONE, AT(_PyInterpreterFrame, owner);
#endif
}

static void print_code(void) {
#if PY_MINOR_VERSION <= 10
  AT(PyCodeObject, co_name);
#else
  AT(PyCodeObject, co_qualname);
#endif
  AT(PyCodeObject, co_filename), AT(PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION == 9
  AT(PyCodeObject, co_lnotab), NONE, NONE;
#elif PY_MINOR_VERSION == 10
  AT(PyCodeObject, co_linetable), NONE, NONE;
#else
  AT(PyCodeObject, co_linetable), AT(PyCodeObject, co_code_adaptive);
  AT(PyCodeObject, _co_firsttraceable);
#endif
}

int main(void) {
  NUMBER(PY_MINOR_VERSION), print_thread(), print_frame(), print_code();
  NUMBER(sizeof(PyASCIIObject)), NUMBER(sizeof(PyCompactUnicodeObject));
  puts("");
  AT(PyObject, ob_type), AT(PyVarObject, ob_size), AT(PyBytesObject, ob_sval);
  AT(PyASCIIObject, state), AT(PyTypeObject, tp_dealloc);
  return 0;
}
