#pragma once

#include "analysis/attribution/captures.h"
#include "analysis/core/projection.h"
#include "analysis/core/regions.h"
#include "analysis/kernels/peaks.h"
#include "base/system/parallel.h"

namespace gpuprof::analysis {

class KernelCatalog;
class PythonStacks;
class PytorchRoles;
struct LibraryUse;
struct Modules;
struct Operators;

struct RegionOptions {
  /// Attribute a launch to the ranges of its own thread only, as nsys does.
  bool same_thread = false;
  bool fold_numbered_names = false;
  /// The ranges that are the steps, as --region takes a name. If empty, they are looked for.
  std::string step = {};
  /// What --peak-tflops and --peak-bandwidth say.
  Peaks peaks = {};
  /// The selection may keep only some of the kernels that one call launched.
  bool selects_kernels = false;
  /// It may do so at its start and its end.
  bool selects_time = false;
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
  /// For nsys's reports, which know nothing of labels and frames.
  const RangeIndex& nvtx_index() const;
  const Attribution& attribution() const;
  const Captures& captures() const;
  const IdVector<RangeId, Projection>& projections() const;
  const RegionTree& regions() const;
  /// With numbered names folded, whatever the options say.
  const RegionTree& folded_regions() const;
  /// The trace should have kKernelDetails.
  const KernelCatalog& kernels() const;
  // The headers of these say what the trace should have.
  const PythonStacks& python() const;
  const PytorchRoles& pytorch_roles() const;
  const Modules& modules() const;
  const Operators& operators() const;
  /// Without shapes, operators() is seldom worth its time and memory.
  bool has_operator_shapes() const;

  /// The OpenACC construct that a call was made for, or none. The trace should have kOpenAccEvents.
  StringId construct_around(const Call& call) const;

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
  Lazy<std::unique_ptr<RangeIndex>> nvtx_index_;
  Lazy<std::unique_ptr<Attribution>> attribution_;
  Lazy<Captures> captures_;
  Lazy<IdVector<RangeId, Projection>> projections_;
  Lazy<RegionTree> regions_;
  Lazy<RegionTree> folded_regions_;
  Lazy<std::unique_ptr<KernelCatalog>> kernels_;
  Lazy<std::unique_ptr<PythonStacks>> python_;
  Lazy<std::unique_ptr<PytorchRoles>> pytorch_roles_;
  Lazy<std::unique_ptr<Modules>> modules_;
  Lazy<std::unique_ptr<Operators>> operators_;
  Lazy<std::unique_ptr<std::vector<LibraryUse>>> constructs_;
  Lazy<bool> has_operator_shapes_;
  Lazy<DenseMap<StringId, Range>> first_payload_uses_;
};

}  // namespace gpuprof::analysis
