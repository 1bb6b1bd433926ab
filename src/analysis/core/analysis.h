#pragma once

#include "analysis/attribution/captures.h"
#include "analysis/core/projection.h"
#include "analysis/core/regions.h"
#include "base/system/parallel.h"

namespace gpuprof::analysis {

class KernelCatalog;

struct RegionOptions {
  /// Attribute a launch to the ranges of its own thread only, as nsys does.
  bool same_thread = false;
  bool fold_numbered_names = false;
  /// The ranges that are the steps, as --region takes a name. If empty, they are looked for.
  std::string step = {};
  /// Is told what is wrong with the ranges, when they are first arranged.
  std::function<void(const Diagnostic&)> warn = {};

  RegionOptions folded() const {
    RegionOptions options = *this;
    options.fold_numbered_names = true;
    return options;
  }
};

/// The results that several reports and exports need, each worked out once, when first asked for.
/// Safe to share between threads.
class Analysis {
 public:
  explicit Analysis(const Trace& trace, RegionOptions options = {});
  ~Analysis();

  const Trace& trace() const { return trace_; }
  const RegionOptions& options() const { return options_; }
  const Launches& launches() const;
  const RangeIndex& range_index() const;
  const Attribution& attribution() const;
  const Captures& captures() const;
  const IdVector<RangeId, Projection>& projections() const;
  const RegionTree& regions() const;
  /// The trace should have kKernelDetails.
  const KernelCatalog& kernels() const;

  /// All that the recordings and the ranges have wrong, and that bears on results.
  std::vector<Diagnostic> health() const;

  /// The thread's innermost region at `time`, and when that stops holding.
  std::pair<RegionId, Nanos> region_at(ThreadId thread, Nanos time) const;

  /// For each string that payloads refer to, the earliest range or mark that does.
  const DenseMap<StringId, Range>& first_payload_uses() const;

 private:
  const Trace& trace_;
  RegionOptions options_;
  Lazy<Launches> launches_;
  Lazy<std::unique_ptr<RangeIndex>> range_index_;
  Lazy<std::unique_ptr<Attribution>> attribution_;
  Lazy<Captures> captures_;
  Lazy<IdVector<RangeId, Projection>> projections_;
  Lazy<RegionTree> regions_;
  Lazy<std::unique_ptr<KernelCatalog>> kernels_;
  Lazy<DenseMap<StringId, Range>> first_payload_uses_;
};

}  // namespace gpuprof::analysis
