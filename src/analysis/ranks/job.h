#pragma once

#include "analysis/ranks/pace.h"

namespace gpuprof::analysis::ranks {

/// What a slow rank does differently.
enum class Slowness : uint8_t { kKernels, kClocks, kMoreWork, kInput, kCollection, kHost };

inline constexpr auto kSlownessKeys = std::to_array<std::string_view>(
    {"kernels", "clocks", "more_work", "input", "garbage_collection", "host"});

inline constexpr auto kStragglerForms =
    std::to_array<std::string_view>({"rank", "host", "stage", "changing"});

/// The ranks that hold a job back. They are places in Job::ranks.
struct Straggler {
  enum class Form : uint8_t { kRanks, kHosts, kStages, kChanging };

  Form form = Form::kRanks;
  /// In order.
  std::vector<uint32_t> ranks = {};
  uint32_t worst = 0;
  std::vector<std::string> hosts = {};
  std::vector<int> stages = {};
  /// The steps of the Pace in which they are late, and the ranks' numbers for those. Both are empty
  /// if that is nearly all, and the ranks are always the same.
  size_t late_count = 0;
  std::vector<int64_t> late_steps = {};

  /// A step of theirs and one of a typical rank, and their mean SM clocks.
  double own_time = 0;
  double typical_time = 0;
  Work work = {};
  Work typical_work = {};
  double sm_clock = 0;
  double typical_sm_clock = 0;
  /// The difference by cause, in nanoseconds a step. Largest first, without the small ones.
  std::vector<std::pair<Slowness, double>> causes = {};

  /// The job's time over what it would be without them, and the least and most that is likely.
  double slowdown = 1;
  double least_slowdown = 1;
  double most_slowdown = 1;
  /// What a typical rank's median step would be multiplied by.
  double step_factor = 1;
  /// The work is shared out evenly, and does not go away.
  bool moves_work = false;

  /// Ranks that are slow too, but by far less.
  std::vector<uint32_t> next = {};
  /// Ranks that idle until the slow ones are done, outside any collective.
  std::vector<uint32_t> idle = {};
};

/// Each is the first and the last of some numbers in a row.
using NumberRanges = std::vector<std::pair<int64_t, int64_t>>;

/// How the ranks of a job get on together.
struct Job {
  /// In order of their numbers, which RankSummary::rank then has.
  std::vector<RankSummary> ranks;
  /// The files give no ranks, or give several GPUs the same. So the numbers are those of GPUs.
  bool counts_gpus = false;
  NumberRanges missing;
  std::vector<Diagnostic> notes;

  Matches matches;
  Pace pace;
  /// The place of a rank of median pace.
  uint32_t typical = 0;
  /// The costliest first. No two have the same form.
  std::vector<Straggler> stragglers;
  /// The places of the ranks that no other could be compared with.
  std::vector<uint32_t> uncompared;
  /// Why ranks could not be compared, if so.
  std::string obstacle;
  /// From the first step's start to the last collective's end, and the same in a replay.
  Nanos measured{};
  Nanos replayed{};

  /// How long a rank's kernel ran before the last rank came.
  Nanos waiting(uint32_t rank, uint32_t run) const {
    return ranks[rank].runs[run].time.duration() -
           matches.instances[matches.of_runs[rank][run]].transfer;
  }
  /// Each different name, in the order of the ranks.
  std::vector<std::string> hosts() const;
  /// "rank 5", "ranks 8-15 and 20" or "GPU 1", with only the first few of a long list.
  std::string name_of(const std::vector<uint32_t>& places) const;
  /// "rank", or "GPU".
  std::string_view noun() const { return counts_gpus ? "GPU" : "rank"; }
};

/// The summaries may come in any order.
Job analyze_job(std::vector<RankSummary> ranks);

inline constexpr const char* kMissingRankCode = "missing-rank";

/// The ranks that these and the world's size imply, but lack. Adds a note if there are any.
NumberRanges find_missing_ranks(std::vector<int64_t> numbers, int64_t world_size,
                                std::vector<Diagnostic>& notes);

/// "step 3", or "steps 3-5, 8 and 9", with only the first few of a long list.
std::string describe_numbers(std::string_view noun, const NumberRanges& ranges);
/// For numbers in order.
NumberRanges ranges_of(const std::vector<int64_t>& numbers);

/// The first few of the items, as "a, b and 3 more".
std::string list_some(std::vector<std::string> items, size_t most);

/// Job::notes, but without missing ranks if those were not asked for.
std::vector<Diagnostic> notes_on_ranks(const Job& job, bool is_selection);

/// Fills Job::pace, and what follows from it.
void find_straggler(Job& job);

}  // namespace gpuprof::analysis::ranks
