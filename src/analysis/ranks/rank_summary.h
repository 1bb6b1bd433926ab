#pragma once

// All that the analysis of a job keeps of one rank. It has no row for ordinary events.

#include "analysis/ranks/collective_calls.h"

namespace gpuprof::analysis::ranks {

/// A rank's collectives of one operation on one communicator.
struct Channel {
  /// Empty if the trace does not say. Then `lane` tells the streams that run the operation apart.
  std::string communicator;
  std::string label;
  Operation operation = Operation::kOther;
  uint32_t lane = 0;
  /// Zero and -1 are not known.
  int64_t size = 0;
  int64_t peer = -1;

  auto operator<=>(const Channel&) const = default;
  void serialize(auto& archive) { archive(communicator, label, operation, lane, size, peer); }
};

/// One communication kernel.
struct CollectiveRun {
  Interval time;
  /// When it could have started, had no other collective been ahead of it in its stream.
  Nanos ready{};
  /// How much of its end held the rank up. The rest ran beside the rank's own work.
  Nanos stall{};
  /// As nccl-tests counts the size. -1 is not known, here and below.
  int64_t bytes = -1;
  int64_t sequence = -1;
  uint32_t channel = 0;
  uint32_t stream = 0;
};

/// What a rank did in a part of a step, apart from communicating.
struct StepWork {
  Interval time;
  /// With a kernel, copy or memset running.
  Nanos busy{};
  /// Idle for these reasons.
  Nanos input{};
  Nanos collection{};
  /// Of all its kernels' grids.
  int64_t blocks = 0;
};

/// The work of one process on one GPU.
struct RankSummary {
  std::string path;
  /// The file's place among those of the job.
  uint64_t file = 0;
  /// -1 is not known.
  int64_t rank = -1;
  /// It is only the file's place.
  bool is_rank_guessed = false;
  int64_t pid = -1;
  uint32_t device = 0;
  /// Zero is not known, here and below.
  int64_t world_size = 0;
  int64_t wall_clock_origin = 0;
  double sm_clock = 0;
  std::string host = {};
  /// Its file has lost events, or a selection has left out some of its work.
  bool is_damaged = false;
  bool is_partial = false;

  /// What a merge has added to its times.
  Nanos shift{};
  Interval span = {};
  uint64_t events = 0;
  std::vector<Channel> channels = {};
  /// In order of their ends.
  std::vector<CollectiveRun> runs = {};
  /// Long times with nothing on the GPU.
  std::vector<Interval> gaps = {};
  /// If it has no steps, these are equal parts of its time.
  std::vector<Interval> steps = {};
  /// Each step is split at the end of its last collective, where the job's steps end.
  std::vector<StepWork> work = {};
  bool has_steps = false;
  bool has_named_steps = false;
  uint64_t warm_up = 0;

  void serialize(auto& archive) {
    archive(path, file, rank, is_rank_guessed, pid, device, world_size, wall_clock_origin, sm_clock,
            host, is_damaged, is_partial, shift, span, events, channels, runs, gaps, steps, work,
            has_steps, has_named_steps, warm_up);
  }
};

inline constexpr Parts kRankParts =
    kCollectiveParts | kAttribution | kKernelDetails | kMetrics | kPythonCall;

/// Zero if the recording does not say.
int64_t world_size_of(const Recording& recording);

/// One for each process and GPU with work. The trace should have kRankParts.
std::vector<RankSummary> summarize_ranks(const Analysis& analysis);

}  // namespace gpuprof::analysis::ranks
