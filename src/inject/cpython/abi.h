#pragma once

// The little of CPython's stable ABI that gpuprof uses. The interpreter has the definitions, so one
// build serves every version. The collector is also loaded where there is no Python, so it takes
// only the functions' types from here, and finds them by name.

#include <sys/types.h>

// NOLINTBEGIN(readability-identifier-naming): CPython chose the names.
struct PyTypeObject;

struct PyObject {
  ssize_t ob_refcnt;
  PyTypeObject* ob_type;
};

/// Its start, which is the same in all the versions of layout.h.
struct PyTypeObject {
  PyObject ob_base;
  ssize_t ob_size;
  const char* tp_name;
  ssize_t tp_basicsize;
  ssize_t tp_itemsize;
  void* tp_dealloc;
  ssize_t tp_vectorcall_offset;
};

using vectorcallfunc = PyObject* (*)(PyObject* callable, PyObject* const* args, size_t nargsf,
                                     PyObject* kwnames);

struct PyMethodDef {
  const char* ml_name;
  PyObject* (*ml_meth)(PyObject* self, PyObject* arguments);
  int ml_flags;
  const char* ml_doc;
};

#pragma GCC visibility push(default)
extern "C" {
/// Null in a program that is not Python.
[[gnu::weak]] int Py_IsInitialized();
int Py_AddPendingCall(int (*call)(void*), void* argument);
int Py_AtExit(void (*call)());
PyObject* PyImport_GetModuleDict();
PyObject* PyImport_ImportModule(const char* name);
PyObject* PyObject_GetAttrString(PyObject* object, const char* name);
PyObject* PyCFunction_NewEx(PyMethodDef* method, PyObject* self, PyObject* module);
int PyList_Append(PyObject* list, PyObject* item);
PyObject* PyDict_GetItemString(PyObject* dict, const char* key);
int PyDict_DelItemString(PyObject* dict, const char* key);
int PyArg_ParseTuple(PyObject* arguments, const char* format, ...);
long PyLong_AsLong(PyObject* number);
void Py_IncRef(PyObject* object);
void Py_DecRef(PyObject* object);
void PyErr_Clear();
PyObject* PyObject_CallNoArgs(PyObject* callable);
PyObject* PyObject_GenericGetDict(PyObject* object, void* unused);
PyObject* PyWeakref_NewRef(PyObject* object, PyObject* callback);
PyObject* PyDict_GetItem(PyObject* dict, PyObject* key);
int PyDict_Next(PyObject* dict, ssize_t* position, PyObject** key, PyObject** value);
PyObject* PyUnicode_InternFromString(const char* text);
const char* PyUnicode_AsUTF8AndSize(PyObject* text, ssize_t* size);
int PyType_IsSubtype(PyTypeObject* type, PyTypeObject* base);
/// From 3.12, whose interpreter must be told. Null before.
[[gnu::weak]] void PyFunction_SetVectorcall(PyObject* function, vectorcallfunc call);
extern PyObject _Py_NoneStruct;  // NOLINT(bugprone-reserved-identifier)
extern PyObject _Py_TrueStruct;  // NOLINT(bugprone-reserved-identifier)
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
