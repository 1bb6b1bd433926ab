#pragma once

// The CPython that this process was linked with, if any.

#include <dlfcn.h>

#include <atomic>

#include "inject/cpython/shared_state.h"
#include "inject/nvtx/nvtx_names.h"

namespace gpuprof::collector {

struct Interpreter {
  const cpython::Layout* layout = nullptr;
  char* code_type = nullptr;
  int (*is_initialized)() = nullptr;
  /// Null until it is first taken, which also proves the layout.
  std::atomic<const cpython::Gil*> gil = nullptr;
  cpython::SharedState shared{};

  cpython::InterpreterRecord record() const {
    return {{},
            static_cast<uint32_t>(layout->minor),
            reinterpret_cast<uintptr_t>(&shared),
            reinterpret_cast<uintptr_t>(code_type)};
  }
};

inline constinit Interpreter interpreter;

/// Sets `pointer` to one of the interpreter's symbols. False if it has none of that name.
template <class Pointer>
bool find_python_symbol(Pointer& pointer, const char* name) {
  pointer = reinterpret_cast<Pointer>(dlsym(RTLD_DEFAULT, name));
  // Or the program could take it for an error of its own.
  if (pointer == nullptr) dlerror();
  return pointer != nullptr;
}

/// True if `condition` is that of a GIL which the calling thread has just taken. The interpreter
/// then has its `gil`.
bool recognize_gil(const void* condition);

/// Tells readers that every code object is gone.
void forget_all_code();

/// A domain of gpuprof's own. The user asked for it, so only a filter that names it excludes it.
Domain create_own_domain(std::string_view name);

/// The same as the GIL's drop, for an interpreter that ends while it holds it.
void leave_gil();

/// Acts on the interpreter's start soon, if that has not been done, and later on its end. It needs
/// the GIL.
void watch_interpreter();

/// Has garbage collections recorded. Python must be able to run code.
void watch_garbage_collections();
void note_unwatched_collections();

}  // namespace gpuprof::collector
