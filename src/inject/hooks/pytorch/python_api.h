#pragma once

// References to Python's objects. All of it needs the GIL.

#include <string_view>
#include <utility>

#include "inject/cpython/abi.h"

namespace gpuprof::pytorch {

/// Owns a reference, or is null. A call that gave null has its exception cleared.
class Reference {
 public:
  Reference() = default;
  explicit Reference(PyObject* owned) : object_(owned) {
    if (owned == nullptr) PyErr_Clear();
  }
  Reference(Reference&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Reference& operator=(Reference&& other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Reference() {
    if (object_ != nullptr) Py_DecRef(object_);
  }

  static Reference to(PyObject* borrowed) {
    if (borrowed == nullptr) return {};
    Py_IncRef(borrowed);
    return Reference(borrowed);
  }

  PyObject* get() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  PyObject* object_ = nullptr;
};

/// Tells an object from a later one at its address, and does not keep it alive. It has no
/// destructor, since a thread ends without the GIL.
class WeakReference {
 public:
  void reset(PyObject* object = nullptr) {
    PyObject* fresh = object != nullptr ? PyWeakref_NewRef(object, nullptr) : nullptr;
    if (object != nullptr && fresh == nullptr) PyErr_Clear();
    Py_DecRef(std::exchange(weak_, fresh));
  }

  Reference lock() const {
    if (weak_ == nullptr) return {};
    Reference object(PyObject_CallNoArgs(weak_));
    return object.get() != &_Py_NoneStruct ? std::move(object) : Reference();
  }

  /// Not merely out of reach, as it is when the call fails at Python's recursion limit.
  bool is_dead() const {
    return weak_ == nullptr || Reference(PyObject_CallNoArgs(weak_)).get() == &_Py_NoneStruct;
  }

  bool is(const PyObject* object) const { return lock().get() == object; }

 private:
  PyObject* weak_ = nullptr;
};

/// An entry of the object's own __dict__, or null. None of the program's code runs for it.
inline Reference own_attribute(PyObject* object, PyObject* name) {
  const Reference attributes(PyObject_GenericGetDict(object, nullptr));
  return attributes ? Reference::to(PyDict_GetItem(attributes.get(), name)) : Reference();
}

inline std::string_view class_name(const PyObject* object) { return object->ob_type->tp_name; }

/// Empty if it is no string.
inline std::string_view text_of(PyObject* string) {
  ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(string, &size);
  if (text != nullptr) return {text, static_cast<size_t>(size)};
  PyErr_Clear();
  return {};
}

}  // namespace gpuprof::pytorch
