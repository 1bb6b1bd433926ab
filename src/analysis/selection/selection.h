#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/core/analysis.h"
#include "model/reader.h"

namespace gpuprof::analysis {

/// Which part of a trace to look at. An event must pass every test that is set, and any one value
/// of a list.
struct Selection {
  struct WarmUp {
    /// Empty for the selected regions.
    std::string region;
    size_t instances = 0;
  };

  Interval window = kAllTime;
  std::vector<std::string> regions;
  /// Pids or names.
  std::vector<std::string> processes;
  std::vector<int64_t> ranks;
  std::vector<int64_t> devices;
  std::vector<int64_t> streams;
  std::vector<std::string> kernels;
  std::optional<WarmUp> warm_up;
  /// Only the host's events while the GPUs were idle. `devices` then says which GPUs.
  bool while_gpu_idle = false;

  /// What need be read of a trace to select from it.
  LoadWindow load_window() const;

  bool narrows_gpu_work() const { return !devices.empty() || !streams.empty() || !kernels.empty(); }
  bool is_everything() const {
    return !narrows_gpu_work() && window == Selection().window && regions.empty() &&
           processes.empty() && ranks.empty() && !warm_up && !while_gpu_idle;
  }
};

/// A trace of the selected events. GPU work brings its launch and its ranges along. The analysed
/// trace must have kAttribution. Throws if a name or number matches nothing in it.
Trace select(const Analysis& analysis, const Selection& selection);

}  // namespace gpuprof::analysis
