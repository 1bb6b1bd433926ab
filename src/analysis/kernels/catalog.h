#pragma once

#include <deque>

#include "analysis/kernels/kernel_limit.h"
#include "analysis/kernels/kernel_traits.h"
#include "analysis/kernels/occupancy.h"
#include "model/trace.h"

namespace gpuprof::analysis {

enum class VariantId : uint32_t {};

/// The launches of one kernel that have one shape and one GPU.
struct KernelVariant {
  StringId name;
  GpuId gpu;
  LaunchShape shape;
  const KernelTraits* traits;
  /// Null if they are not known.
  const GpuLimits* limits;
  std::optional<Occupancy> occupancy;
  /// Null without counters for it.
  const KernelLimit* counters;
  /// Its time is spread over several streams, so the program means it to share the GPU.
  bool is_in_several_streams = false;

  /// The part of the GPU that it takes from other kernels, from 0 to 1. All if that is not known.
  double sm_share() const;
  /// A communication kernel is small on purpose, so its shape does not count.
  bool has_known_shape() const { return occupancy && traits->kind != "communication"; }
  /// The part of the GPU that its grid can keep busy. Its shape must be known.
  double grid_fill() const;
};

/// What is known of each kernel from its name and its launch. The trace should have kKernelDetails.
class KernelCatalog {
 public:
  explicit KernelCatalog(const Trace& trace);

  const IdVector<VariantId, KernelVariant>& variants() const { return variants_; }
  /// True if kernels of different streams may meet on it.
  bool has_several_streams(GpuId gpu) const { return has_several_streams_[gpu] != 0; }
  /// kNone for other work.
  VariantId id_of(OpId op) const { return id_at<VariantId>(ids_[index_of(op)]); }
  const KernelVariant* find(OpId op) const {
    return id_of(op) == kNone<VariantId> ? nullptr : &variants_[id_of(op)];
  }

 private:
  // Variants point into these three.
  IdVector<GpuId, std::optional<GpuLimits>> limits_;
  std::deque<KernelTraits> traits_;
  std::deque<KernelLimit> counters_;
  IdVector<GpuId, char> has_several_streams_;
  IdVector<VariantId, KernelVariant> variants_;
  PackedInts ids_;
};

}  // namespace gpuprof::analysis
