#pragma once

// What PyTorch's profiler and `gpuprof profile --pytorch` record.

#include "events/kind.h"

namespace gpuprof {

/// Steps, the loader, modules by path, backward and the optimiser, with nsys's names.
inline constexpr std::string_view kPytorchDomain = "PyTorch";
/// The names of steps are these and a number.
inline constexpr std::string_view kPytorchStepPrefix = "step ";
inline constexpr std::string_view kPytorchValidationPrefix = "validation step ";

constexpr bool is_pytorch_step(std::string_view name) {
  return name.starts_with(kPytorchStepPrefix) || name.starts_with(kPytorchValidationPrefix);
}

/// Each range is backward work of the module whose path it has for a name.
inline constexpr std::string_view kPytorchBackwardDomain = "PyTorch backward";
/// Each range's payload has the keys that PyTorch's profiler gives an operator.
inline constexpr std::string_view kPytorchOperatorDomain = "PyTorch operators";

/// A call of a Python function, or of a module, whose name then starts with "nn.Module: ".
struct PythonCall {
  Interval time;
  ThreadId thread{};
  StringId name{};
};

inline constexpr std::array kPythonCallFields = {start_column(), end_column(),
                                                 column(&PythonCall::thread, "globalTid"),
                                                 column(&PythonCall::name, "nameId")};

inline constexpr Kind kPythonCall{
    .name = "python_calls",
    .table = "GPUPROF_PYTHON_CALLS",
    .fields = kPythonCallFields,
    .shape = Shape::kOnThread,
    .window = WindowPolicy::kClip,
    .noun = {"Python call"},
    .track = {"python", "Python call", "Python", "range", " Python", 0, true},
    .reports = {"python_call", "Python calls"},
    .view = kDefaultView};

/// From the start of a forward operator to the start of its backward one.
struct Flow {
  Interval time;
  ThreadId thread{};
  ThreadId end_thread{};
};

inline constexpr std::array kFlowFields = {start_column(), end_column(),
                                           column(&Flow::thread, "globalTid"),
                                           column(&Flow::end_thread, "endGlobalTid")};

inline constexpr Kind kFlow{"flows", "GPUPROF_FLOWS", kFlowFields, Shape::kOnThread};

/// PyTorch's allocator hands out memory, or takes it back. It keeps what it got from CUDA, so these
/// are not the driver's allocations.
struct TensorMemory {
  Interval time;
  ThreadId thread{};
  ProcessId process{};
  /// kNone and -1 for the host.
  GpuId gpu = kNone<GpuId>;
  int32_t device = -1;
  /// Zero in old traces.
  uint64_t address = 0;
  /// Negative for a free.
  int64_t bytes = 0;
  /// The allocator's own totals afterwards, or -1.
  int64_t allocated = -1;
  int64_t reserved = -1;
};

inline constexpr std::array kTensorMemoryFields = {
    start_column(),
    kNoEnd,
    column(&TensorMemory::thread, "globalTid"),
    column(&TensorMemory::process, "globalPid"),
    column(&TensorMemory::device, "deviceId").as(Role::kDevice).null_if(-1),
    column(&TensorMemory::gpu),
    column(&TensorMemory::address, "address").null_if(0).shown("address"),
    column(&TensorMemory::bytes, "bytes").shown("bytes"),
    column(&TensorMemory::allocated, "totalAllocated").null_if(-1).shown("totalAllocated"),
    column(&TensorMemory::reserved, "totalReserved").null_if(-1).shown("totalReserved"),
};

inline constexpr Kind kTensorMemory{.name = "tensor_memory",
                                    .table = "GPUPROF_TENSOR_MEMORY",
                                    .fields = kTensorMemoryFields,
                                    .shape = Shape::kOnThread,
                                    .noun = {"tensor memory event"},
                                    .reports = {"tensor_memory", "Tensor memory events"},
                                    .view = kDefaultView};

}  // namespace gpuprof
