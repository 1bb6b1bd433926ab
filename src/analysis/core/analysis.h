#pragma once

#include "analysis/core/attribution.h"
#include "analysis/core/launches.h"
#include "analysis/core/payload_uses.h"
#include "analysis/core/projection.h"
#include "analysis/core/range_index.h"
#include "analysis/core/regions.h"
#include "base/parallel.h"

namespace gpuprof::analysis {

struct RegionOptions {
  /// Attribute a launch to the ranges of its own thread only, as nsys does.
  bool same_thread = false;
  bool fold_numbered_names = false;
};

/// The results that several reports and exports need, each worked out once, when first asked for.
/// Safe to share between threads.
class Analysis {
 public:
  explicit Analysis(const Trace& trace, RegionOptions options = {})
      : trace_(trace), options_(options) {}

  const Trace& trace() const { return trace_; }

  const Launches& launches() const {
    return launches_.get([this] { return find_launches(trace_); });
  }

  const RangeIndex& range_index() const {
    return *range_index_.get([this] { return std::make_unique<RangeIndex>(trace_); });
  }

  const Attribution& attribution() const {
    return *attribution_.get([this] {
      return std::make_unique<Attribution>(trace_, launches(), range_index(), options_.same_thread);
    });
  }

  const IdVector<RangeId, Projection>& projections() const {
    return projections_.get([this] { return project_ranges(trace_, launches(), range_index()); });
  }

  const RegionTree& regions() const {
    return regions_.get([this] {
      return build_regions(trace_, launches(), range_index(), attribution(),
                           options_.fold_numbered_names);
    });
  }

  /// The thread's innermost region at `time`, and when that stops holding.
  std::pair<RegionId, Nanos> region_at(ThreadId thread, Nanos time) const {
    const auto [range, until] = range_index().open_at(thread, time);
    return {range == kNone<RangeId> ? kRootRegion : regions().range_regions[range], until};
  }

  const FirstPayloadUses& first_payload_uses() const {
    return first_payload_uses_.get([this] { return find_first_payload_uses(trace_); });
  }

 private:
  const Trace& trace_;
  RegionOptions options_;
  Lazy<Launches> launches_;
  Lazy<std::unique_ptr<RangeIndex>> range_index_;
  Lazy<std::unique_ptr<Attribution>> attribution_;
  Lazy<IdVector<RangeId, Projection>> projections_;
  Lazy<RegionTree> regions_;
  Lazy<FirstPayloadUses> first_payload_uses_;
};

}  // namespace gpuprof::analysis
