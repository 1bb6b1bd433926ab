#include "analysis/attribution/lending.h"

#include "analysis/attribution/thread_evidence.h"

namespace gpuprof::analysis {
namespace {

/// With more threads than this in ranges at once, none lends.
constexpr size_t kMostLenders = 256;

class LenderFinder {
 public:
  LenderFinder(const Trace& trace, const Launches& launches, const RangeIndex& index)
      : trace_(trace),
        evidence_(trace, launches, index),
        outermost_(trace.processes.size()),
        bare_launches_(trace.processes.size()),
        open_until_(trace.threads.size(), Nanos::min()) {
    for (const CallId id : trace.calls.ids()) {
      const Call& call = trace.calls[id];
      if (evidence_.is_launch(id) && index.innermost(call.thread, call.time) == kNone<RangeId>)
        bare_launches_[trace.process_id(call.thread)].push_back(id);
    }
    const auto is_outermost = [&](RangeId id) { return index.parent(id) == kNone<RangeId>; };
    for (const ThreadId thread : trace.threads.ids()) {
      if (evidence_.may_lend(thread))
        append(outermost_[trace.process_id(thread)],
               filtered(index.ranges_of(thread), is_outermost));
    }
    for (const ProcessId process : outermost_.ids()) {
      sort_by(outermost_[process], [&](RangeId id) { return trace.ranges[id].time.start; });
      sort_by(bare_launches_[process], [&](CallId id) { return trace.calls[id].time.start; });
    }
  }

  ParentThreads find() {
    ParentThreads found = sweep_all();
    // Only all of a pair's units show whether its threads take turns.
    if (mark_peers()) found = sweep_all();
    return found;
  }

 private:
  struct PairRecord {
    /// The borrower's units that began in a range of the lender, and those of them during which
    /// the lender launched.
    int64_t units = 0;
    int64_t clashes = 0;
    bool has_offered = false;
    /// Both launch in their own time, so neither works for the other.
    bool are_peers = false;
  };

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
        if (!evidence_.launches(events[id].thread)) continue;
        advance_to(events[id].time.start);
        found[index_of(id)] = static_cast<int32_t>(lender_of(events[id].thread, events[id].time));
      }
      for (const ThreadId thread : std::exchange(open_, {})) open_until_[thread] = Nanos::min();
    }
    for (const int32_t thread : found) lenders.push_back(thread);
  }

  /// Leaves in open_ the threads that are in a range at `time`.
  void advance_to(Nanos time) {
    for (; !coming_.empty() && trace_.ranges[coming_[0]].time.start <= time;
         coming_ = coming_.subspan(1)) {
      const Range& range = trace_.ranges[coming_[0]];
      Nanos& until = open_until_[range.thread];
      if (until == Nanos::min()) open_.push_back(range.thread);
      until = std::max(until, range.time.end);
    }
    // Past the limit, a look at them all for every unit would be quadratic.
    if (++units_since_purge_ * kMostLenders < open_.size()) return;
    units_since_purge_ = 0;
    std::erase_if(open_, [&](ThreadId thread) {
      Nanos& until = open_until_[thread];
      if (until < time) until = Nanos::min();
      return until == Nanos::min();
    });
  }

  ThreadId lender_of(ThreadId borrower, Interval unit) {
    if (open_.size() > kMostLenders) return kNone<ThreadId>;
    offers_.clear();
    for (const ThreadId lender : open_) {
      if (lender == borrower) continue;
      PairRecord& pair = pairs_[{lender, borrower}];
      ++pair.units;
      if (evidence_.launches_during(lender, unit)) {
        ++pair.clashes;
      } else if (open_until_[lender] >= unit.end) {
        offers_.emplace_back(
            pair.are_peers ? Evidence::kNothing : evidence_.weigh({lender, borrower}, unit),
            lender);
        pair.has_offered |= offers_.back().first != Evidence::kNothing;
      }
    }
    if (offers_.empty()) return kNone<ThreadId>;
    // Most traces can do without the links.
    if (offers_.size() > 1 || offers_[0].first == Evidence::kNothing) {
      for (auto& [evidence, lender] : offers_) {
        if (evidence_.is_linked({lender, borrower})) evidence = Evidence::kLink;
      }
    }
    std::ranges::sort(offers_, std::greater());
    const Evidence strongest = offers_[0].first;
    std::erase_if(offers_, [&](auto& offer) { return offer.first < strongest; });
    return strongest == Evidence::kNothing ? kNone<ThreadId> : innermost_offer();
  }

  /// Of equal offers, that of the thread that itself works for all the others.
  ThreadId innermost_offer() const {
    const auto works_for = [this](ThreadId borrower, ThreadId lender) {
      const PairRecord* pair = pairs_.find({lender, borrower});
      return borrower == lender || (pair != nullptr && pair->has_offered);
    };
    if (offers_.size() == 1) return offers_[0].second;
    const auto is_innermost = [&](ThreadId thread) {
      return std::ranges::all_of(offers_,
                                 [&](auto& offer) { return works_for(thread, offer.second); });
    };
    ThreadId found = kNone<ThreadId>;
    for (const auto& [evidence, thread] : offers_) {
      if (!is_innermost(thread)) continue;
      if (found != kNone<ThreadId>) return kNone<ThreadId>;
      found = thread;
    }
    return found;
  }

  /// True if that changes anything.
  bool mark_peers() {
    bool has_changed = false;
    for (size_t i = 0; i < pairs_.size(); ++i) {
      PairRecord& pair = pairs_.value(i);
      pair.are_peers = pair.clashes > 1 && 10 * pair.clashes > pair.units;
      has_changed |= pair.has_offered && pair.are_peers;
    }
    return has_changed;
  }

  const Trace& trace_;
  ThreadEvidence evidence_;
  /// The units of each process, in order.
  IdVector<ProcessId, std::vector<RangeId>> outermost_;
  IdVector<ProcessId, std::vector<CallId>> bare_launches_;
  DenseMap<ThreadPair, PairRecord> pairs_;
  // Of the sweep in hand.
  std::span<const RangeId> coming_;
  std::vector<ThreadId> open_;
  IdVector<ThreadId, Nanos> open_until_;
  size_t units_since_purge_ = 0;
  std::vector<std::pair<Evidence, ThreadId>> offers_;
};

}  // namespace

ParentThreads find_lenders(const Trace& trace, const Launches& launches, const RangeIndex& index) {
  return LenderFinder(trace, launches, index).find();
}

}  // namespace gpuprof::analysis
