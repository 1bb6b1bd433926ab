#pragma once

// What the hooks use of libtorch. gpuprof is built without PyTorch, so functions are found by their
// mangled names, which fix their parameters. The places of members are measured on objects with
// known contents, and must be ones that PyTorch's headers give.

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "inject/hooks/pytorch/python_api.h"

namespace gpuprof::pytorch {

/// at::RecordFunction, which stands for one call of an operator or an autograd node.
struct RecordFunction;

enum class RecordScope : uint8_t { kOperator, kNode };

/// at::RecordFunctionCallback
struct Callback {
  /// The result is always null. Its type only decides how it is returned.
  using Start = std::unique_ptr<int> (*)(const RecordFunction&);
  using End = void (*)(const RecordFunction&, void* context);

  Callback(Start on_start, End on_end, RecordScope scope, bool with_inputs)
      : start(on_start), end(on_end), needs_inputs(with_inputs) {
    scopes.at(static_cast<size_t>(scope)) = true;
  }

  Start start;
  End end;
  double sampling_probability = 1;
  std::array<bool, 10> scopes{};
  bool needs_inputs;
  bool needs_outputs = false;
  bool needs_ids = false;
};

/// c10::IValue
struct Value {
  // Those that are the same in all versions.
  enum Tag : uint32_t { kTensor = 1, kDouble = 3, kInt = 5 };
  union {
    int64_t integer;
    bool boolean;
    const uint64_t* object;
  };
  uint32_t tag;
};

struct TorchApi {
  /// That of the next autograd node that this thread makes. Null if it was not found, as is this:
  uint64_t (*next_sequence_number)() = nullptr;
  bool (*is_grad_enabled)() = nullptr;

  // These need find_record_function().
  uint64_t (*add_global_callback)(Callback) = nullptr;
  uint64_t (*add_thread_callback)(Callback) = nullptr;
  void (*remove_callback)(uint64_t handle) = nullptr;
  uint64_t (*thread_id)() = nullptr;
  const char* (*name_of)(const RecordFunction*) = nullptr;
  bool (*is_async)(const RecordFunction*) = nullptr;

  // These need find_inputs().
  bool (*is_tensor_list)(const Value*) = nullptr;
  uint32_t bool_tag = 0;
  uint32_t list_tag = 0;
};
inline TorchApi torch;

/// Finds what any version can be asked safely.
void find_autograd_state();

/// False if this PyTorch is not laid out as expected.
bool find_record_function();
uint64_t sequence_number_of(const RecordFunction& node);
uint64_t forward_thread_of(const RecordFunction& node);

/// `tensor` is the TensorImpl of a float64 tensor of 3 x 5 x 7, and `expand` a callable that
/// expands it to that same shape. False if this PyTorch is not laid out as expected.
bool find_inputs(const void* tensor, PyObject* expand);

// These only read memory, where PyTorch's own functions can throw, print or call into Python.
std::span<const Value> inputs_of(const RecordFunction& function);
std::span<const Value> elements_of(const Value& list);
/// Empty for an undefined or a nested tensor.
std::span<const int64_t> sizes_of(const Value& tensor);
/// As torch.profiler spells it. Empty for an undefined tensor.
std::string_view type_of(const Value& tensor);

}  // namespace gpuprof::pytorch
