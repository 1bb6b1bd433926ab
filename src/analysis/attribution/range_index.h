#pragma once

#include <span>
#include <vector>

#include "base/containers/last_at_least.h"
#include "model/trace.h"

namespace gpuprof::analysis {

/// Arranges each thread's ranges in a tree. Ranges that overlap in part are siblings, and what lies
/// in several of them goes to the one that started last. One that ends on another thread contains
/// nothing, and neither does one of the GIL, which comes and goes regardless of the program's own.
class RangeIndex {
 public:
  /// With more open at once on a thread, the tree is cut down to this depth.
  static constexpr size_t kMostOpen = 512;

  enum class Scope : uint8_t {
    kAll,
    /// Without labels and frames.
    kNvtx,
    /// Also without those, and the GIL's ranges and PyTorch's steps nest like any others.
    kAsNsys,
  };

  explicit RangeIndex(const Trace& trace, Scope scope = Scope::kAll);

  /// Each range comes before those that it contains.
  std::span<const RangeId> ranges_of(ThreadId thread) const { return threads_[thread].ranges; }

  /// Or kNone.
  RangeId parent(RangeId range) const { return parents_[range]; }
  RangeId outermost(RangeId range) const;
  RangeId innermost(ThreadId id, Interval time) const;

  /// The innermost range that is open at `time`, or kNone, and the time when that changes.
  std::pair<RangeId, Nanos> open_at(ThreadId thread, Nanos time) const;

  /// Appends the range's ancestors, outermost first, and then the range. kNone has neither.
  void append_path(RangeId range, std::vector<RangeId>& out) const;

  /// As nsys counts: every range that contains `time`, siblings too, outermost first. Past
  /// kMostOpen, only the path of the innermost.
  void append_enclosing(ThreadId id, Interval time, std::vector<RangeId>& out) const;

  /// True if the steps of --pytorch hold nothing there, since they cross the program's own ranges.
  bool has_steps_apart(ThreadId thread) const { return threads_[thread].has_steps_apart; }
  bool is_crowded(ThreadId thread) const { return threads_[thread].most_open > kMostOpen; }
  /// Names the range that is most to blame, if any thread is crowded.
  std::optional<Diagnostic> crowding() const;

 private:
  struct ThreadRanges {
    std::vector<RangeId> ranges;
    PackedInts starts;
    LastAtLeast ends;
    /// Filled only if the ranges are not nested.
    LastAtLeast push_pop_ends;
    /// True if the ranges around any moment are the path of the innermost.
    bool is_nested = true;
    bool has_steps_apart = false;
    size_t most_open = 0;
    /// When that many are.
    Nanos busiest{};
  };

  void index_thread(ThreadRanges& thread);
  void index_tangled_thread(ThreadRanges& thread);
  void set_crossing_steps_apart(ThreadRanges& thread);
  void flatten_recursion(ThreadRanges& thread);
  size_t count_started(ThreadId thread, Nanos time) const;
  size_t last_reaching(const ThreadRanges& thread, size_t count, Nanos end) const;
  RangeId choose_container(const ThreadRanges& thread, size_t count, Nanos end) const;

  const Trace& trace_;
  IdVector<ThreadId, ThreadRanges> threads_;
  IdVector<RangeId, RangeId> parents_;
};

/// Orders ranges so that each comes before those that it contains.
bool is_outer(const Trace& trace, RangeId a, RangeId b);

}  // namespace gpuprof::analysis
