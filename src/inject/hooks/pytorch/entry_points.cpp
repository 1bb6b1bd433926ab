// What python/gpuprof_pytorch.py calls, through ctypes and with the GIL.
//
// A Python function is hooked by replacing its vectorcall pointer, through which the interpreter
// calls it. The function keeps its identity and its code and gains no frame, so torch.compile,
// pickling and tracebacks see no change.

#include <type_traits>

#include "events/pytorch.h"
#include "inject/hooks/pytorch/hooked_calls.h"

namespace gpuprof::pytorch {
namespace {

/// That of every function that nobody has hooked.
vectorcallfunc plain_vectorcall = nullptr;

vectorcallfunc& vectorcall_of(PyObject* function) {
  return *reinterpret_cast<vectorcallfunc*>(reinterpret_cast<char*>(function) +
                                            function->ob_type->tp_vectorcall_offset);
}

template <class Call>
[[gnu::noinline]] bool begin_hooked_call(Call& call, Arguments arguments) noexcept {
  bool has_begun = false;
  unless_out_of_memory([&] { has_begun = call.begin(this_thread(), arguments); });
  return has_begun;
}

template <class Call>
[[gnu::noinline]] void end_hooked_call(Call& call, bool has_returned) noexcept {
  call.end(*current_thread, has_returned);
}

/// Python ends its daemon threads by unwinding them, so this frame must have nothing to clean up.
template <class Call>
PyObject* hook(PyObject* function, PyObject* const* arguments, size_t count_and_flag,
               PyObject* keywords) {
  static_assert(std::is_trivially_destructible_v<Call>);
  Call call;
  const bool has_begun = begin_hooked_call(call, {arguments, count_and_flag & (SIZE_MAX >> 1)});
  PyObject* result = plain_vectorcall(function, arguments, count_and_flag, keywords);
  if (has_begun) end_hooked_call(call, result != nullptr);
  return result;
}

constexpr auto kHooks = std::to_array<std::pair<std::string_view, vectorcallfunc>>({
    {"sighting", hook<ModuleSighting>},
    {"module", hook<ModuleCall>},
    {"loader", hook<LoaderCall>},
    {"fetch", hook<FetchCall>},
    {"backward", hook<BackwardCall>},
    {"grad", hook<GradCall>},
    {"optimizer", hook<OptimizerCall>},
    {"scaler", hook<ScalerCall>},
    {"compiler", hook<CompilerCall>},
});

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

/// After gpuprof_attach(). `function` is one that has no hook. If it gives false, nothing else may
/// be called.
bool gpuprof_pytorch_start(PyObject* function) {
  if (!prepare_threads()) return false;
  plain_vectorcall = vectorcall_of(function);
  domains.main = collector::gpuprof_create_domain(kPytorchDomain);
  find_autograd_state();
  return true;
}

/// False if the function has another's hook.
bool gpuprof_pytorch_hook(PyObject* function, const char* role) {
  for (const auto& [name, call] : kHooks) {
    if (name != role) continue;
    if (vectorcall_of(function) != plain_vectorcall) return vectorcall_of(function) == call;
    if (PyFunction_SetVectorcall != nullptr) {
      PyFunction_SetVectorcall(function, call);
    } else {
      vectorcall_of(function) = call;
    }
    return true;
  }
  return false;
}

void gpuprof_pytorch_add_wrapper_class(PyObject* type) {
  unless_out_of_memory([&] { add_wrapper_class(type); });
}

void gpuprof_pytorch_note_optimizer(PyObject* optimizer) {
  unless_out_of_memory([&] { note_optimizer(optimizer); });
}

bool gpuprof_pytorch_find_record_function() { return find_record_function(); }

bool gpuprof_pytorch_find_inputs(const void* tensor, PyObject* expand) {
  return find_inputs(tensor, expand);
}

void gpuprof_pytorch_add_callbacks(bool with_operators, bool with_shapes) {
  domains.backward = collector::gpuprof_create_domain(kPytorchBackwardDomain);
  if (with_operators) domains.operators = collector::gpuprof_create_domain(kPytorchOperatorDomain);
  add_callbacks(with_shapes);
}
}
#pragma GCC visibility pop

}  // namespace gpuprof::pytorch
