#include "analysis/attribution/range_index.h"

#include <queue>

#include "base/system/parallel.h"
#include "model/names/names.h"

namespace gpuprof::analysis {

bool is_outer(const Trace& trace, RangeId a, RangeId b) {
  const Range& first = trace.ranges[a];
  const Range& second = trace.ranges[b];
  if (first.time != second.time) return outer_first(first.time, second.time);
  // A frame's edges are moved to those of the program's own range for it.
  if ((first.type == NvtxType::kFrame) != (second.type == NvtxType::kFrame))
    return first.type == NvtxType::kFrame;
  // Ranges clipped to the same window are stored as they ended, innermost first.
  const auto rank = [](const Range& range, RangeId id) {
    return (range.flags != 0 ? -1 : 1) * (int64_t{index_of(id)} + 1);
  };
  return rank(first, a) < rank(second, b);
}

RangeIndex::RangeIndex(const Trace& trace, Scope scope)
    : trace_(trace), threads_(trace.threads.size()), parents_(trace.ranges.size(), kNone<RangeId>) {
  IdVector<ThreadId, size_t> counts(threads_.size());
  for (const Range& range : trace.ranges) ++counts[range.thread];
  for (const ThreadId thread : counts.ids()) threads_[thread].ranges.reserve(counts[thread]);
  const bool nests_all = scope == Scope::kAsNsys;
  const StringId apart = nests_all ? kNone<StringId> : trace.strings.find(kGilDomain);
  for (const RangeId id : trace.ranges.ids()) {
    const Range& range = trace.ranges[id];
    if (scope != Scope::kAll && range.is_derived()) continue;
    if (range.thread == range.end_thread && (apart == kNone<StringId> || range.domain != apart))
      threads_[range.thread].ranges.push_back(id);
  }
  parallel_for(threads_.size(), [&](size_t i) {
    ThreadRanges& thread = threads_[id_at<ThreadId>(i)];
    index_thread(thread);
    if (!nests_all && !thread.is_nested) set_crossing_steps_apart(thread);
  });
}

/// With no loader, a step of --pytorch starts with the forward pass, which may be within a range of
/// the program's own. The program's ranges then say best what belongs together.
void RangeIndex::set_crossing_steps_apart(ThreadRanges& thread) {
  const StringId domain = trace_.strings.find(kPytorchDomain);
  if (domain == kNone<StringId>) return;
  const auto is_step = [&](RangeId id) {
    return trace_.ranges[id].domain == domain &&
           is_pytorch_step(trace_.strings[trace_.ranges[id].name]);
  };
  const auto steps = mapped(filtered(thread.ranges, is_step),
                            [this](RangeId id) { return trace_.ranges[id].time; });
  const auto crosses = [&](RangeId id) {
    const Range& range = trace_.ranges[id];
    const auto step = std::ranges::upper_bound(steps, range.time.end, {}, &Interval::end);
    return range.is_push_pop() && step != steps.end() && range.time.start < step->start &&
           step->start < range.time.end;
  };
  if (std::ranges::none_of(thread.ranges, crosses)) return;
  for (const RangeId id : thread.ranges) parents_[id] = kNone<RangeId>;
  std::vector<RangeId> rest = filtered(thread.ranges, std::not_fn(is_step));
  thread = {};
  thread.ranges = std::move(rest);
  thread.has_steps_apart = true;
  index_thread(thread);
}

void RangeIndex::index_thread(ThreadRanges& thread) {
  sort_with(thread.ranges, [this](RangeId a, RangeId b) { return is_outer(trace_, a, b); });
  // The last range and its parents, with their times.
  std::vector<std::pair<RangeId, Interval>> open;
  for (const RangeId id : thread.ranges) {
    const Interval time = trace_.ranges[id].time;
    for (; !open.empty() && open.back().second.end < time.end; open.pop_back()) {
      if (open.back().second.end > time.start) thread.is_nested = false;
    }
    // A range of no length, where one range ends and the next starts, lies in both.
    if (time.start == time.end && !open.empty() && open.back().second.start == time.start)
      thread.is_nested = false;
    if (!open.empty()) parents_[id] = open.back().first;
    thread.starts.push_back(time.start.count());
    thread.ends.push_back(time.end.count());
    open.emplace_back(id, time);
    if (open.size() > kMostOpen) thread.is_nested = false;
  }
  if (!thread.is_nested) index_tangled_thread(thread);
}

void RangeIndex::index_tangled_thread(ThreadRanges& thread) {
  std::priority_queue<Nanos, std::vector<Nanos>, std::greater<>> open;
  for (size_t i = 0; i < thread.ranges.size(); ++i) {
    const Range& range = trace_.ranges[thread.ranges[i]];
    parents_[thread.ranges[i]] = choose_container(thread, i, range.time.end);
    thread.push_pop_ends.push_back(range.is_push_pop() ? range.time.end.count() : INT64_MIN);
    while (!open.empty() && open.top() < range.time.start) open.pop();
    open.push(range.time.end);
    if (open.size() > thread.most_open)
      thread.most_open = open.size(), thread.busiest = range.time.start;
  }
  if (thread.most_open > kMostOpen) flatten_recursion(thread);
}

/// A missing pop puts each step within the last. So a range that has an ancestor of its own name
/// goes beside that one, and so does one that would be too deep beside its parent.
void RangeIndex::flatten_recursion(ThreadRanges& thread) {
  struct Node {
    StringId name;
    uint32_t depth;
  };
  StringPool names;
  DenseMap<RangeId, Node> nodes;
  for (const RangeId id : thread.ranges) {
    const StringId name = names.intern(fold_name(trace_.strings[trace_.ranges[id].name]));
    RangeId& parent = parents_[id];
    for (RangeId outer = parent; outer != kNone<RangeId>; outer = parents_[outer]) {
      if (nodes[outer].name == name) parent = parents_[outer];
    }
    if (parent != kNone<RangeId> && nodes[parent].depth + 1 == kMostOpen) parent = parents_[parent];
    const uint32_t depth = parent == kNone<RangeId> ? 0 : nodes[parent].depth + 1;
    nodes[id] = {name, depth};
  }
}

std::optional<Diagnostic> RangeIndex::crowding() const {
  const auto worst = std::ranges::max_element(threads_, {}, &ThreadRanges::most_open);
  if (worst == threads_.end() || worst->most_open <= kMostOpen) return std::nullopt;
  std::map<std::string, size_t> open;
  for (const RangeId id : worst->ranges) {
    const Range& range = trace_.ranges[id];
    if (range.time.contains({worst->busiest, worst->busiest}))
      ++open[fold_name(trace_.strings[range.name])];
  }
  const auto commonest =
      std::ranges::max_element(open, {}, [](auto& entry) { return entry.second; });
  return Diagnostic{
      Severity::kWarning, "unbalanced-ranges",
      fmt::format(
          "thread {} has {} open at once, past the limit of {}, and {} of them are \"{}\"; "
          "look for a missing pop or end. Ranges of one name are taken as siblings, and work "
          "counts only under the latest",
          trace_.threads[id_at<ThreadId>(worst - threads_.begin())].tid,
          counted(worst->most_open, "range"), kMostOpen,
          with_separators(static_cast<int64_t>(commonest->second)), commonest->first),
      worst->most_open};
}

/// The position of the last of the first `count` ranges that lasts until `end`.
size_t RangeIndex::last_reaching(const ThreadRanges& thread, size_t count, Nanos end) const {
  return thread.ends.find(count, end.count(), [&](size_t i) {
    return trace_.ranges[thread.ranges[i]].time.end.count();
  });
}

/// A start/end range that reaches out of a push/pop range takes nothing from it.
RangeId RangeIndex::choose_container(const ThreadRanges& thread, size_t count, Nanos end) const {
  const size_t latest = last_reaching(thread, count, end);
  if (latest == LastAtLeast::kNotFound) return kNone<RangeId>;
  const Range& range = trace_.ranges[thread.ranges[latest]];
  if (range.is_push_pop()) return thread.ranges[latest];
  const size_t pushed = thread.push_pop_ends.find(latest, end.count(), [&](size_t i) {
    const Range& other = trace_.ranges[thread.ranges[i]];
    return other.is_push_pop() ? other.time.end.count() : INT64_MIN;
  });
  const bool reaches_out = pushed != LastAtLeast::kNotFound &&
                           trace_.ranges[thread.ranges[pushed]].time.end < range.time.end;
  return thread.ranges[reaches_out ? pushed : latest];
}

size_t RangeIndex::count_started(ThreadId thread, Nanos time) const {
  // Callers go through events nearly in order, so the last answer is a good place to start.
  thread_local std::array<size_t, 64> hints{};
  size_t& started = hints[index_of(thread) % hints.size()];
  return started = partition_point_near(threads_[thread].starts, started,
                                        [time](int64_t start) { return start <= time.count(); });
}

RangeId RangeIndex::innermost(ThreadId id, Interval time) const {
  const ThreadRanges& thread = threads_[id];
  const size_t started = count_started(id, time.start);
  if (!thread.is_nested) return choose_container(thread, started, time.end);
  RangeId range = started == 0 ? kNone<RangeId> : thread.ranges[started - 1];
  while (range != kNone<RangeId> && trace_.ranges[range].time.end < time.end)
    range = parents_[range];
  return range;
}

RangeId RangeIndex::outermost(RangeId range) const {
  while (range != kNone<RangeId> && parents_[range] != kNone<RangeId>) range = parents_[range];
  return range;
}

std::pair<RangeId, Nanos> RangeIndex::open_at(ThreadId thread, Nanos time) const {
  const PackedInts& starts = threads_[thread].starts;
  const size_t started = count_started(thread, time);
  const Nanos next = started < starts.size() ? Nanos(starts[started]) : Nanos::max();
  const RangeId range = innermost(thread, {time, time + Nanos(1)});
  return {range, range == kNone<RangeId> ? next : std::min(next, trace_.ranges[range].time.end)};
}

void RangeIndex::append_path(RangeId range, std::vector<RangeId>& out) const {
  const auto first = std::ssize(out);
  for (; range != kNone<RangeId>; range = parents_[range]) out.push_back(range);
  std::reverse(out.begin() + first, out.end());
}

void RangeIndex::append_enclosing(ThreadId id, Interval time, std::vector<RangeId>& out) const {
  const ThreadRanges& thread = threads_[id];
  // A moment where one range ends and the next starts lies in both.
  if ((thread.is_nested && time.start != time.end) || is_crowded(id))
    return append_path(innermost(id, time), out);
  const auto first = std::ssize(out);
  for (size_t at = count_started(id, time.start);
       (at = last_reaching(thread, at, time.end)) != LastAtLeast::kNotFound;)
    out.push_back(thread.ranges[at]);
  std::reverse(out.begin() + first, out.end());
}

}  // namespace gpuprof::analysis
