#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/compare/setup.h"
#include "analysis/elapsed/timing.h"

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

inline bool is_region(Subject subject) {
  return subject == Subject::kRegion || subject == Subject::kRegionWall;
}

inline bool is_total(Subject subject) {
  return !is_gpu_op(subject) && !is_region(subject) && subject != Subject::kFinding;
}

/// "kernel", "region_wall", "total"...
std::string_view subject_key(Subject subject);

struct Amount {
  double count = 0;
  /// In nanoseconds.
  double time = 0;
  double bytes = 0;
  /// Those of a kernel's grids.
  double threads = 0;
  /// The standard error of `time`, if there were enough steps or instances to measure it.
  std::optional<double> error = std::nullopt;

  void add(const Amount& more) {
    count += more.count;
    time += more.time;
    bytes += more.bytes;
    threads += more.threads;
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
  /// How many of a region's first ranges belong to the warm-up.
  size_t warm_up = 0;

  const Amount& amount(bool is_per_step) const { return is_per_step ? per_step : whole; }
};

/// What matches a tally with its like in another digest.
using TallyKey = std::pair<Subject, std::string_view>;

/// What comparisons and budgets need of a trace. It does not refer to the trace.
struct Digest {
  std::vector<std::string> files;
  /// The files, for people.
  std::string path;
  Setup setup;
  bool is_selection = false;
  /// Queues of Vulkan or OpenGL did work whose time is known.
  bool has_queue_work = false;
  bool has_frames = false;
  /// It has no CUDA work, but its frames or its calls into codecs were diagnosed.
  bool has_media = false;
  std::vector<Tally> tallies;
  /// Elapsed time by three clocks, the best first. A comparison takes one that all its runs have.
  std::optional<GpuTiming> gpu;
  std::optional<Timing> ranges;
  Timing recording;
  /// The rank of all its processes, if they have just one.
  std::optional<int64_t> rank;
  /// Two of its files that look like repeats, not like ranks of one job.
  std::optional<std::pair<std::string, std::string>> likely_repeats;
  /// Zero if the work does not repeat.
  size_t steps = 0;
  /// The region that marks each step, if one does.
  std::string step_region;
  int64_t peer_copies = 0;
  int64_t staged_copies = 0;
  int64_t staged_bytes = 0;
  /// What was lost or cannot be true, where that is enough to fail a gate; and where it is not.
  std::vector<std::string> losses;
  std::vector<std::string> doubts;
  /// Set if it has frames that are not its main loop, and so are not compared.
  std::string advice_on_frames;

  /// The first tally of that subject, which for a total is the only one.
  const Tally* find(Subject subject) const { return find_by(tallies, &Tally::subject, subject); }
  bool has_gpu_work() const { return gpu.has_value(); }
  bool has_gpu_times() const { return has_gpu_work() || has_queue_work; }
  /// False if the trace cannot say, as when its capture failed.
  bool can_measure(Subject subject) const {
    if (subject == Subject::kRegionWall || has_gpu_work()) return true;
    if (subject == Subject::kFinding) return has_media;
    return has_queue_work && !is_gpu_op(subject) && subject != Subject::kAllKernels &&
           subject != Subject::kAllCopies;
  }
  bool is_empty() const { return tallies.empty(); }
  /// The time of all GPU operations, added up.
  double gpu_time() const;
  /// They serve only the comparison of two single runs, and are most of a digest's size.
  void forget_op_durations();
  const Timing& timing() const { return gpu ? *gpu : ranges ? *ranges : recording; }
};

/// One side of a comparison: a run, or repeats of one.
using Runs = std::vector<Digest>;
inline constexpr size_t kMostRuns = 1000;

/// "a.sqlite", or "a.1.sqlite and 4 more runs"
std::string name_runs(const Runs& runs);

inline constexpr Parts kDigestParts = kDiagnosisParts;

/// The trace must have kDigestParts. Numbers in regions' names are always folded.
Digest make_digest(const Trace& trace, const RegionOptions& options);

}  // namespace gpuprof::analysis
