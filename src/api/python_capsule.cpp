// Python wants an Arrow stream in a capsule, whose destructor may run while an exception is set. So
// it cannot be written in Python. These are of the stable ABI, and are found in the running
// program.

#include <dlfcn.h>

#include <new>

#include "gpuprof/c_api.h"

namespace gpuprof::api {
namespace {

constexpr const char* kCapsuleName = "arrow_array_stream";

template <class Function>
Function* python_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

/// A reader that took the stream has left `release` null.
void delete_stream(ArrowArrayStream* stream) {
  if (stream->release != nullptr) stream->release(stream);
  delete stream;
}

void destroy_capsule(void* capsule) {
  const auto pointer_of = python_function<void*(void*, const char*)>("PyCapsule_GetPointer");
  delete_stream(static_cast<ArrowArrayStream*>(pointer_of(capsule, kCapsuleName)));
}

}  // namespace
}  // namespace gpuprof::api

/// For the Python package alone, which holds the GIL. Null, with an exception set, on failure.
extern "C" [[gnu::visibility("default")]] void* gpuprof_python_capsule(
    const GpuprofColumns* columns) {
  using namespace gpuprof::api;
  auto* stream = new (std::nothrow) ArrowArrayStream{};
  if (stream == nullptr || gpuprof_stream(columns, stream) != 0) {
    delete stream;
    return python_function<void*()>("PyErr_NoMemory")();
  }
  const auto make = python_function<void*(void*, const char*, void (*)(void*))>("PyCapsule_New");
  void* capsule = make(stream, kCapsuleName, destroy_capsule);
  if (capsule == nullptr) delete_stream(stream);
  return capsule;
}
