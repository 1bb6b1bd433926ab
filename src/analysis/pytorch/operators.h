#pragma once

#include "analysis/core/analysis.h"
#include "analysis/kernels/catalog.h"
#include "analysis/pytorch/operator_cost.h"

namespace gpuprof::analysis {

enum class OperatorId : uint32_t {};

/// The calls of one operator that have the same shapes and type.
struct OperatorUse {
  /// What is known of the calls that ran kernels.
  struct Rated {
    int64_t calls = 0;
    Nanos time{};
    /// How long they would take at the GPU's peaks, in nanoseconds. Zero is not known.
    double compute_time = 0;
    double memory_time = 0;
  };

  /// It belongs to the trace.
  std::string_view name;
  OperatorCost cost;
  int64_t calls = 0;
  /// Neither has that of the operators within it which have a use of their own.
  Nanos host_time{};
  Nanos gpu_time{};
  Rated rated = {};

  double bytes() const { return cost.elements * cost.type.bytes; }
  /// The least time that the roofline allows the rated calls, or zero if that is not known.
  double ideal_time() const;
  /// "compute" or "memory".
  std::optional<std::string_view> bound() const;
};

/// A trace's operators, with each moment of GPU time and each FLOP counted once.
struct Operators {
  /// A call whose FLOPs are known.
  struct Product {
    /// Of its first GPU operation, or else of the call.
    Nanos start;
    OperatorId use;
    /// kNone if it launched nothing.
    GpuId gpu;
  };

  IdVector<OperatorId, OperatorUse> uses;
  std::vector<Product> products;
  /// For each GPU operation, or kNone. Empty if there are no operators.
  IdVector<OpId, OperatorId> of_ops;
};

/// False if no operator can have shapes, which is quick to tell.
bool may_have_shapes(const Trace& trace);

/// The trace should have kLaunches, kRangeDetails and kKernelDetails.
Operators find_operators(const Analysis& analysis);

}  // namespace gpuprof::analysis
