#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/core/analysis.h"
#include "analysis/core/intervals.h"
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

  struct Slowest {
    double amount = 0;
    bool is_percent = false;
  };

  Interval window = kAllTime;
  /// As nsys's --filter-nvtx takes it. Its time replaces `window`.
  std::string window_range;
  /// As in nsys, GPU work brings no launch or range along that lies outside the window.
  bool keeps_to_window = false;
  std::vector<std::string> regions;
  /// Pids or names.
  std::vector<std::string> processes;
  std::vector<int64_t> ranks;
  std::vector<int64_t> devices;
  std::vector<int64_t> streams;
  std::vector<std::string> kernels;
  std::optional<WarmUp> warm_up;
  /// Only the longest instances of the regions, of which there must be some.
  std::optional<Slowest> slowest;
  /// Only the host's events while the GPUs were idle. `devices` then says which GPUs.
  bool while_gpu_idle = false;

  /// What need be read of a trace to select from it.
  LoadWindow load_window() const;

  bool narrows_gpu_work() const { return !devices.empty() || !streams.empty() || !kernels.empty(); }
  bool is_everything() const {
    return !narrows_gpu_work() && window == Selection().window && window_range.empty() &&
           regions.empty() && processes.empty() && ranks.empty() && !warm_up && !slowest &&
           !while_gpu_idle;
  }
};

/// A trace of the selected events. GPU work brings its launch and its ranges along. The analysed
/// trace must have kAttribution. Throws if a name or number matches nothing in it.
Trace select(const Analysis& analysis, Selection selection);

/// For each process, when none of its GPUs ran anything, between their first operation and their
/// last. A process with no GPU work, such as a data loader, goes by the GPUs of its recording.
/// `is_wanted` marks the GPUs to go by. Throws if none of them did any work.
IdleTimes find_idle_times(const Trace& trace, const IdVector<GpuId, char>& is_wanted,
                          Interval window);

/// Keeps the host's events in those times, and drops everything else.
Trace keep_idle_times(const Trace& trace, IdleTimes idle);

/// What a summary counts of a call or range: all of it, unless idle time is selected.
inline Nanos counted_time(const Trace& trace, ThreadId thread, Interval time) {
  return trace.idle_times ? (*trace.idle_times)[trace.process_id(thread)]->within(time)
                          : time.duration();
}

// What the names and numbers of a selection stand for in a trace. Each function marks the items
// that match any wanted value, or all if none is wanted. It throws for a value that matches no
// item, since that is more often a typo than a question.

inline constexpr int64_t kNoRank = INT64_MAX;

/// What a process without a rank counts as: 0 if no other is that, and else kNoRank.
int64_t rank_of_unranked(const Trace& trace);

IdVector<GpuId, char> mark_devices(const Trace& trace, const std::vector<int64_t>& numbers);
IdVector<ProcessId, char> mark_processes(const Trace& trace, const Selection& selection);
IdVector<StreamId, char> mark_streams(const Trace& trace, const Selection& selection);

/// A region can be named as it is in the trace, as `regions` shows it, or as nsys's reports do.
struct RegionMarks {
  IdVector<RangeId, char> ranges;
  std::vector<char> captured_ranges;
};
RegionMarks mark_regions(const Trace& trace, const std::vector<std::string>& patterns,
                         std::string_view flag);

/// The time of the range that nsys's NAME[@DOMAIN][/INDEX] stands for.
Interval find_filter_range(const Trace& trace, std::string_view filter);

/// Empty if no kernel is asked for.
IdVector<StringId, char> mark_kernel_names(const Trace& trace,
                                           const std::vector<std::string>& patterns);

}  // namespace gpuprof::analysis
