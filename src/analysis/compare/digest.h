#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/compare/setup.h"
#include "analysis/core/analysis.h"

namespace gpuprof::analysis {

enum class Subject : uint8_t {
  kKernel,
  kGraph,
  kCopy,
  kMemset,
  /// The GPU time of all that a region launched.
  kRegion,
  /// How long a region's ranges lasted on the host.
  kRegionWall,
  kFinding,
  // The totals, which every trace with GPU work has.
  kAllKernels,
  kAllCopies,
  kBusy,
  kIdle,
  kSpan,
};

inline bool is_gpu_op(Subject subject) {
  using enum Subject;
  return subject == kKernel || subject == kGraph || subject == kCopy || subject == kMemset;
}

inline bool is_total(Subject subject) {
  using enum Subject;
  return !is_gpu_op(subject) && subject != kRegion && subject != kRegionWall && subject != kFinding;
}

/// "kernel", "region_wall", "total"...
std::string_view subject_key(Subject subject);

struct Amount {
  double count = 0;
  /// In nanoseconds.
  double time = 0;
  double bytes = 0;
  /// The standard error of `time`, if there were enough steps or instances to measure it.
  std::optional<double> error = std::nullopt;

  void add(const Amount& more) {
    count += more.count;
    time += more.time;
    bytes += more.bytes;
  }
};

/// All that one kernel, kind of copy, region or finding came to.
struct Tally {
  Subject subject{};
  /// Valid UTF-8, and the same in every trace, whichever tool spelled the name.
  std::string key = {};
  /// As the reports show it. A region's is its path.
  std::string name = {};
  /// A kernel's mangled name, or the last part of a region's path.
  std::string alias = {};
  /// The enclosing region's tally, which comes earlier.
  std::optional<size_t> parent = std::nullopt;
  Amount whole = {};
  /// The mean of the steps after the warm-up; zero without steps.
  Amount per_step = {};
  /// The durations that make up `whole.time`, in the order that they happened.
  std::vector<int64_t> durations = {};

  const Amount& amount(bool is_per_step) const { return is_per_step ? per_step : whole; }
};

/// What comparisons and budgets need of a trace. It does not refer to the trace.
struct Digest {
  std::string path;
  Setup setup;
  std::vector<Tally> tallies;
  /// Zero if the work does not repeat.
  size_t steps = 0;
  /// The region, or else the key of the kernel, that marks each step.
  std::string step_region;
  std::string step_kernel;
  int64_t peer_copies = 0;
  int64_t staged_copies = 0;
  int64_t staged_bytes = 0;
  /// What was lost or cannot be true, where that is enough to fail a gate; and where it is not.
  std::vector<std::string> losses;
  std::vector<std::string> doubts;

  /// The first tally of that subject, which for a total is the only one.
  const Tally* find(Subject subject) const { return find_by(tallies, &Tally::subject, subject); }
  bool has_gpu_work() const { return find(Subject::kSpan) != nullptr; }
  bool is_empty() const { return tallies.empty(); }
  /// The time of all GPU operations, added up.
  double gpu_time() const;
};

/// The trace must have kDiagnosisParts. Numbers in regions' names are always folded.
Digest make_digest(const Trace& trace, const RegionOptions& options);

}  // namespace gpuprof::analysis
