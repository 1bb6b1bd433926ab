#pragma once

#include <string>
#include <vector>

#include "analysis/attribution/attribution.h"

namespace gpuprof::analysis {

enum class RegionId : uint32_t {};

/// Holds the work that lies outside any range, and is the parent of the outermost regions.
inline constexpr RegionId kRootRegion{};

struct GpuWork {
  int64_t kernels = 0;
  Nanos kernel_time{};
  int64_t copies = 0;
  Nanos copy_time{};
  int64_t copy_bytes = 0;
  int64_t memsets = 0;
  int64_t graphs = 0;
  /// Those of Vulkan and OpenGL that a region submitted. Its labels are parts of them.
  int64_t workloads = 0;
  /// Of all operations, memsets, whole graphs and workloads included.
  Nanos time{};

  void add(const Trace& trace, const GpuOp& op);
  GpuWork& operator+=(const GpuWork& other);
};

/// All ranges that have the same path of names.
struct Region {
  RegionId parent = kNone<RegionId>;
  /// In RegionTree::names.
  StringId name{};
  /// In the trace's strings.
  StringId domain{};
  /// Zero for the outermost regions.
  int depth = -1;
  int64_t instances = 0;
  /// Launches of graphs that were captured within it. They take none of the host's time.
  int64_t replays = 0;
  /// How often a queue ran it as a label, which may have been recorded only once.
  int64_t runs = 0;
  Nanos cpu_time{};
  GpuWork self = {};
  GpuWork total = {};
  /// By GPU time and then CPU time, largest first.
  std::vector<RegionId> children = {};

  int64_t count() const { return std::max(instances + replays, runs); }
};

/// A stretch of work on a queue of Vulkan or OpenGL.
struct QueueStretch {
  Interval time;
  RegionId region;
};

struct QueueRegions {
  ProcessId process;
  /// In order and apart.
  std::vector<QueueStretch> stretches = {};
};

struct RegionTree {
  StringPool names;
  /// A parent comes before its children.
  IdVector<RegionId, Region> regions;
  IdVector<OpId, RegionId> op_regions;
  IdVector<RangeId, RegionId> range_regions;
  std::vector<QueueRegions> queues;

  /// What the process's queues, or with kNone all queues, ran within `time`. In order of start.
  std::vector<QueueStretch> on_queues(ProcessId process, Interval time) const;

  /// "Epoch > Train > Backward pass"
  std::string path(RegionId region) const;
  std::string_view name(RegionId region) const { return names[regions[region].name]; }
  bool is_within(RegionId region, RegionId outer) const {
    while (region > outer) region = regions[region].parent;
    return region == outer;
  }
};

/// True for the ranges that gpuprof makes of a renderer's frames.
bool is_frame_region(const Trace& trace, const RegionTree& tree, RegionId region);

class Analysis;
RegionTree build_regions(const Analysis& analysis, bool fold_numbered_names);

}  // namespace gpuprof::analysis
