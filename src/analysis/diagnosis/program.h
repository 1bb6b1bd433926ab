#pragma once

#include "analysis/core/analysis.h"
#include "analysis/kernels/catalog.h"

namespace gpuprof::analysis {

/// What wrote the program's CUDA calls.
enum class Toolchain : uint8_t {
  /// The programmer, or nothing says otherwise.
  kCuda,
  kPyTorch,
  /// JAX and TensorFlow.
  kXla,
  kTensorRt,
  /// OpenACC and OpenMP offloading, in Fortran, C or C++.
  kDirectives,
};

/// What advice has to fit, and what the program does already.
struct Program {
  Toolchain toolchain = Toolchain::kCuda;
  bool uses_torch_compile = false;
  bool has_loader_workers = false;
  bool uses_memory_pool = false;
  bool prefetches = false;
  bool advises_memory = false;
  bool orders_streams_with_events = false;
};

Program describe_program(const Analysis& analysis);

}  // namespace gpuprof::analysis
