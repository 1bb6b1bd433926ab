#include "analysis/core/lending.h"

#include <set>

#include "analysis/core/intervals.h"
#include "base/text/text.h"

namespace gpuprof::analysis {
namespace {

/// Weakest first.
enum class Evidence : uint8_t { kNothing, kQuietRange, kWait, kSharedStream, kLink };

/// With more threads than this in ranges at once, none lends.
constexpr size_t kMostLenders = 256;

/// Waits that only another thread can end. Those with a timeout are also how threads poll.
bool waits_for_thread(std::string_view call) {
  return is_one_of(
      call, {"pthread_join", "pthread_cond_wait", "pthread_barrier_wait", "sem_wait", "futex"});
}

/// The lender and the borrower.
using ThreadPair = std::array<ThreadId, 2>;

/// From a file's flows, and from the sequence numbers in the names that emit_nvtx() gives.
std::set<ThreadPair> find_links(const Trace& trace) {
  std::set<ThreadPair> links;
  trace.for_each<Flow>(kFlow, [&](const Flow& flow) {
    links.insert({flow.thread, flow.end_thread});
  });
  // Each thread counts from zero, so a number is the latest forward operator's.
  DenseMap<std::array<int64_t, 2>, ThreadId> forward;
  for (const RangeId id : ids_by<RangeId>(
           trace.ranges.size(), [&](RangeId each) { return trace.ranges[each].time.start; })) {
    constexpr std::string_view kMarker = ", seq = ";
    const Range& range = trace.ranges[id];
    const std::string_view name = trace.strings[range.name];
    const size_t at = name.find(kMarker);
    if (at == std::string_view::npos) continue;
    const std::string_view rest = name.substr(at + kMarker.size());
    const std::array<int64_t, 2> key = {index_of(trace.process_id(range.thread)),
                                        parse_integer(rest.substr(0, rest.find(','))).value_or(-1)};
    if (!contains(name.substr(0, at), "Backward")) {
      forward[key] = range.thread;
    } else if (const ThreadId* caller = forward.find(key)) {
      links.insert({*caller, range.thread});
    }
  }
  return links;
}

class LenderFinder {
 public:
  LenderFinder(const Trace& trace, const Launches& launches, const RangeIndex& index)
      : trace_(trace), index_(index) {
    gather_launches(launches);
    gather_waits();
    gather_ranges();
  }

  ParentThreads find() {
    ParentThreads found = sweep_all();
    // Only all of a pair's units show whether its threads take turns.
    if (drop_false_pairs()) found = sweep_all();
    return found;
  }

 private:
  struct ThreadFacts {
    IntervalSet launches;
    std::map<StreamId, int64_t> kernels;
    IntervalSet waits;
    /// True if no other thread of its process that launches is older.
    bool is_senior = false;
    bool may_lend = false;
    size_t hint = 0;
    /// In a sweep: until when it is in a range.
    Nanos open_until = Nanos::min();
  };
  struct Pair {
    bool shares_streams = false;
    /// Both launch in their own time, so neither works for the other.
    bool are_peers = false;
    bool has_busy_ranges = false;
    /// The borrower's units that began in a range of the lender; those during which the lender
    /// launched; and those in a range in which it launched nothing.
    int64_t units = 0;
    int64_t clashes = 0;
    int64_t quiet_units = 0;
    bool has_lent = false;
  };

  void gather_launches(const Launches& launches) {
    std::vector<bool> is_launch(trace_.calls.size());
    for (const OpId id : trace_.ops.ids()) {
      if (launches[id] == kNone<CallId>) continue;
      is_launch[index_of(launches[id])] = true;
      // Loaders copy on the streams of the threads that they feed.
      if (const GpuOp& op = trace_.ops[id]; !op.is_transfer())
        ++threads_[trace_.calls[launches[id]].thread].kernels[op.stream];
    }
    for (const CallId id : trace_.calls.ids()) {
      if (!is_launch[index_of(id)]) continue;
      const Call& call = trace_.calls[id];
      threads_[call.thread].launches.push_back(call.time);
      if (index_.innermost(call.thread, call.time) == kNone<RangeId>)
        bare_launches_[trace_.process_id(call.thread)].push_back(id);
    }
    // Linux numbers threads as they are made, and gives the first the process's own number.
    const auto age_of = [this](ThreadId id) {
      return is_main(id) ? INT64_MIN : trace_.threads[id].tid;
    };
    IdVector<ProcessId, int64_t> oldest(trace_.processes.size(), INT64_MAX);
    for (const ThreadId id : threads_.ids()) {
      threads_[id].launches = union_of(std::move(threads_[id].launches));
      int64_t& age = oldest[trace_.process_id(id)];
      if (!threads_[id].launches.empty()) age = std::min(age, age_of(id));
    }
    for (const ThreadId id : threads_.ids())
      threads_[id].is_senior = age_of(id) <= oldest[trace_.process_id(id)];
  }

  void gather_waits() {
    DenseMap<StringId, char> is_wait;
    for (const Call& call : trace_.os_calls) {
      const auto classify = [&] {
        return static_cast<char>(waits_for_thread(trace_.strings[call.name]));
      };
      if (threads_[call.thread].is_senior && is_wait.get(call.name, classify) != 0)
        threads_[call.thread].waits.push_back(call.time);
    }
    for (ThreadFacts& thread : threads_) {
      thread.waits = union_of(std::move(thread.waits));
      thread.may_lend = !thread.launches.empty() || !thread.waits.empty();
    }
    trace_.for_each<Flow>(kFlow,
                          [this](const Flow& flow) { threads_[flow.thread].may_lend = true; });
  }

  void gather_ranges() {
    const auto is_outermost = [this](RangeId id) { return index_.parent(id) == kNone<RangeId>; };
    for (const ThreadId thread : threads_.ids()) {
      if (threads_[thread].may_lend)
        append(outermost_[trace_.process_id(thread)],
               filtered(index_.ranges_of(thread), is_outermost));
    }
    for (const ProcessId process : outermost_.ids()) {
      sort_by(outermost_[process], [this](RangeId id) { return trace_.ranges[id].time.start; });
      sort_by(bare_launches_[process], [this](CallId id) { return trace_.calls[id].time.start; });
    }
  }

  bool is_main(ThreadId id) const { return trace_.threads[id].tid == trace_.process_of(id).pid; }

  ParentThreads sweep_all() {
    ParentThreads found;
    sweep(outermost_, trace_.ranges, found.of_ranges);
    sweep(bare_launches_, trace_.calls, found.of_calls);
    return found;
  }

  void sweep(const auto& units, const auto& events, PackedInts& lenders) {
    std::vector<int32_t> found(events.size(), -1);
    for (const ProcessId process : units.ids()) {
      coming_ = outermost_[process];
      for (const auto id : units[process]) {
        // The ranges of a thread that never launches stay its own.
        if (threads_[events[id].thread].launches.empty()) continue;
        advance_to(events[id].time.start);
        found[index_of(id)] = static_cast<int32_t>(lender_of(events[id].thread, events[id].time));
      }
      for (const ThreadId thread : std::exchange(open_, {}))
        threads_[thread].open_until = Nanos::min();
    }
    for (const int32_t thread : found) lenders.push_back(thread);
  }

  /// Leaves in open_ the threads that are in a range at `time`.
  void advance_to(Nanos time) {
    for (; !coming_.empty() && trace_.ranges[coming_[0]].time.start <= time;
         coming_ = coming_.subspan(1)) {
      const Range& range = trace_.ranges[coming_[0]];
      Nanos& until = threads_[range.thread].open_until;
      if (until == Nanos::min()) open_.push_back(range.thread);
      until = std::max(until, range.time.end);
    }
    // Past the limit, a look at them all for every unit would be quadratic.
    if (++units_since_purge_ * kMostLenders < open_.size()) return;
    units_since_purge_ = 0;
    std::erase_if(open_, [&](ThreadId thread) {
      Nanos& until = threads_[thread].open_until;
      if (until < time) until = Nanos::min();
      return until == Nanos::min();
    });
  }

  /// kNone unless one thread has stronger evidence than all others.
  ThreadId lender_of(ThreadId borrower, Interval unit) {
    if (open_.size() > kMostLenders) return kNone<ThreadId>;
    offers_.clear();
    for (const ThreadId lender : open_) {
      if (lender == borrower) continue;
      Pair& pair = pair_of(lender, borrower);
      ++pair.units;
      if (launches_during(lender, unit)) {
        ++pair.clashes;
      } else if (threads_[lender].open_until >= unit.end) {
        offers_.emplace_back(weigh(lender, borrower, unit, pair), lender);
      }
    }
    if (offers_.empty()) return kNone<ThreadId>;
    // Finding links takes a pass over all ranges, which most traces can do without.
    if (offers_.size() > 1 || offers_[0].first == Evidence::kNothing) {
      if (!links_) links_ = find_links(trace_);
      for (auto& [evidence, lender] : offers_) {
        if (links_->contains({lender, borrower})) evidence = Evidence::kLink;
      }
    }
    std::ranges::sort(offers_, std::greater());
    const auto [evidence, lender] = offers_[0];
    if (evidence == Evidence::kNothing || (offers_.size() > 1 && offers_[1].first == evidence))
      return kNone<ThreadId>;
    return lender;
  }

  Evidence weigh(ThreadId lender, ThreadId borrower, Interval unit, Pair& pair) {
    if (pair.are_peers || is_main(borrower)) return Evidence::kNothing;
    const Evidence evidence = [&] {
      if (pair.shares_streams) return Evidence::kSharedStream;
      const ThreadFacts& caller = threads_[lender];
      // With ranges, streams and kernels of its own, it is a pipeline beside the lender's.
      const bool has_ranges = !index_.ranges_of(borrower).empty();
      if (!caller.is_senior || (has_ranges && !caller.kernels.empty())) return Evidence::kNothing;
      // A new thread may start a little before its maker waits.
      if (meets(caller.waits, unit) &&
          overlap(caller.waits, unit) >= unit.duration() - unit.duration() / 10)
        return Evidence::kWait;
      if (has_ranges || caller.launches.empty() || pair.has_busy_ranges ||
          launches_during(lender, trace_.ranges[index_.innermost(lender, unit)].time))
        return Evidence::kNothing;
      ++pair.quiet_units;
      return Evidence::kQuietRange;
    }();
    pair.has_lent |= evidence != Evidence::kNothing;
    return evidence;
  }

  Pair& pair_of(ThreadId lender, ThreadId borrower) {
    return pairs_.get({lender, borrower}, [&] {
      int64_t shared = 0;
      int64_t all = 0;
      for (const auto& [stream, count] : threads_[borrower].kernels) {
        all += count;
        shared += threads_[lender].kernels.contains(stream) ? count : 0;
      }
      return Pair{.shares_streams = shared > 0 && 4 * shared >= all};
    });
  }

  bool launches_during(ThreadId id, Interval time) {
    ThreadFacts& thread = threads_[id];
    thread.hint = partition_point_near(thread.launches, thread.hint,
                                       [&](Interval launch) { return launch.end <= time.start; });
    return thread.hint < thread.launches.size() && thread.launches[thread.hint].start < time.end;
  }

  /// True if any of those had lent.
  bool drop_false_pairs() {
    bool has_changed = false;
    for (size_t i = 0; i < pairs_.size(); ++i) {
      Pair& pair = pairs_.value(i);
      pair.are_peers = pair.clashes > 1 && 10 * pair.clashes > pair.units;
      pair.has_busy_ranges = pair.quiet_units > 0 && 10 * pair.quiet_units < 9 * pair.units;
      has_changed |= pair.has_lent && (pair.are_peers || pair.has_busy_ranges);
    }
    return has_changed;
  }

  const Trace& trace_;
  const RangeIndex& index_;
  IdVector<ThreadId, ThreadFacts> threads_ = IdVector<ThreadId, ThreadFacts>(trace_.threads.size());
  /// The units of each process, in order.
  IdVector<ProcessId, std::vector<RangeId>> outermost_ =
      decltype(outermost_)(trace_.processes.size());
  IdVector<ProcessId, std::vector<CallId>> bare_launches_ =
      decltype(bare_launches_)(trace_.processes.size());
  DenseMap<ThreadPair, Pair> pairs_;
  std::optional<std::set<ThreadPair>> links_;
  // Of the sweep in hand.
  std::span<const RangeId> coming_;
  std::vector<ThreadId> open_;
  size_t units_since_purge_ = 0;
  std::vector<std::pair<Evidence, ThreadId>> offers_;
};

}  // namespace

ParentThreads find_lenders(const Trace& trace, const Launches& launches, const RangeIndex& index) {
  return LenderFinder(trace, launches, index).find();
}

}  // namespace gpuprof::analysis
