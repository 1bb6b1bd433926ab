#pragma once

#include <optional>
#include <string_view>

namespace gpuprof::analysis {

/// What a kernel's name suggests. Each is empty where the name does not tell.
struct KernelTraits {
  std::optional<std::string_view> kind;
  std::optional<std::string_view> data_type;
  std::optional<bool> uses_tensor_cores;
  /// It comes from cuBLAS, cuDNN, CUTLASS, TensorRT or the like, which tune their own launches.
  bool is_tuned = false;
  /// A compiler or a library has already fused it.
  bool is_fused = false;

  bool multiplies() const { return kind == "gemm" || kind == "convolution" || kind == "attention"; }
};

KernelTraits infer_kernel_traits(std::string_view demangled_name);

/// True if the name is that of a collective or a barrier, which ends only when its peers run too.
bool waits_for_other_gpus(std::string_view demangled_name);

}  // namespace gpuprof::analysis
