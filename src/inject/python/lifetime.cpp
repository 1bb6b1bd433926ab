// What is done as an interpreter starts and ends.

#include "inject/cpython/abi.h"
#include "inject/python/interpreter.h"
#include "inject/runtime/process.h"

namespace gpuprof::collector {
namespace {

bool has_seen_interpreter_start = false;
decltype(&Py_AtExit) at_python_exit = nullptr;

/// A program that embeds Python can start it again.
void on_interpreter_end() {
  has_seen_interpreter_start = false;
  forget_all_code();
  leave_gil();
}

int on_interpreter_start(void* /*unused*/) {
  at_python_exit(on_interpreter_end);
  watch_garbage_collections();
  return 0;
}

}  // namespace

// Python's objects cannot be used in the middle of taking the GIL, so that is left to a call which
// the interpreter makes at its next instruction.
void watch_interpreter() {
  if (has_seen_interpreter_start || interpreter.is_initialized() == 0) [[likely]]
    return;
  has_seen_interpreter_start = true;
  shielded([] {
    decltype(&Py_AddPendingCall) add_pending_call = nullptr;
    if (!find_python_symbol(at_python_exit, "Py_AtExit") ||
        !find_python_symbol(add_pending_call, "Py_AddPendingCall") ||
        add_pending_call(on_interpreter_start, nullptr) != 0)
      note_unwatched_collections();
  });
}

}  // namespace gpuprof::collector
