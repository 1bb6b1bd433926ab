#pragma once

#include <set>

#include "analysis/attribution/range_index.h"
#include "analysis/core/intervals.h"

namespace gpuprof::analysis {

/// That one thread works for another. Weakest first; docs/attribution.md explains each.
enum class Evidence : uint8_t { kNothing, kQuietRange, kFork, kWait, kHelper, kLink };

/// The lender and the borrower.
using ThreadPair = std::array<ThreadId, 2>;

/// What a trace shows of how its threads depend on each other.
class ThreadEvidence {
 public:
  ThreadEvidence(const Trace& trace, const Launches& launches, const RangeIndex& index);

  bool is_launch(CallId call) const { return is_launch_[index_of(call)]; }
  bool launches(ThreadId thread) const { return !threads_[thread].launches.empty(); }
  bool launches_during(ThreadId id, Interval time);
  bool may_lend(ThreadId thread) const { return threads_[thread].may_lend; }

  /// For one unit of the borrower, which lies in a range of the lender. It is never kLink.
  Evidence weigh(ThreadPair pair, Interval unit);
  /// The first call takes a pass over all ranges.
  bool is_linked(ThreadPair pair);

 private:
  struct Work {
    int64_t kernels = 0;
    Nanos time{};
  };
  struct ThreadFacts {
    IntervalSet launches;
    std::map<StreamId, Work> streams;
    std::set<GpuId> gpus;
    int64_t kernels = 0;
    /// For another thread.
    IntervalSet waits;
    /// Long CUDA calls that launch nothing, such as synchronisations.
    IntervalSet waits_for_gpu;
    /// True if no other thread of its process that launches is older.
    bool is_senior = false;
    /// Its process's first thread, or the senior one where the trace does not say.
    bool is_first = false;
    /// The senior thread launches on its streams too, and launches more.
    bool is_outranked = false;
    bool is_autograd = false;
    bool has_autograd_stream = false;
    bool may_lend = false;
    size_t hint = 0;
  };
  /// What holds for nearly all of a borrower's launches.
  struct Habits {
    bool helps = false;
    bool is_waited_for = false;
    bool has_quiet_ranges = false;
    /// They all come in one pause of the lender, within one of its ranges.
    bool is_forked = false;
  };

  void gather_launches(const Launches& launches);
  void rank_by_age();
  void gather_waits();
  void find_autograd();
  bool is_main(ThreadId thread) const;
  Habits find_habits(ThreadId lender, ThreadId borrower);
  static bool shares_streams(const ThreadFacts& lender, const ThreadFacts& borrower);
  static bool shares_gpu(const ThreadFacts& lender, const ThreadFacts& borrower);
  static bool is_helped(const ThreadFacts& lender, const ThreadFacts& borrower);
  bool is_in_quiet_range(ThreadId lender, Interval time);

  const Trace& trace_;
  const RangeIndex& index_;
  IdVector<ThreadId, ThreadFacts> threads_;
  std::vector<bool> is_launch_;
  DenseMap<ThreadPair, Habits> habits_;
  std::optional<std::set<ThreadPair>> links_;
};

}  // namespace gpuprof::analysis
