#include "analysis/graphics/queue_work.h"

#include <map>

#include "model/graphics.h"

namespace gpuprof::analysis {
namespace {

/// The host's time of each call or group that has a correlation id.
class HostTimes {
 public:
  HostTimes(const Trace& trace, const Kind& kind) {
    trace.for_each<GraphicsEvent>(kind, [&](const GraphicsEvent& event) {
      if (event.correlation != 0) times_[{index_of(event.thread), event.correlation}] = event.time;
    });
  }

  const Interval* find(ThreadId thread, uint32_t correlation) const {
    return times_.find({index_of(thread), correlation});
  }

 private:
  DenseMap<std::array<uint32_t, 2>, Interval> times_;
};

/// Where the host pauses between the commands of an OpenGL workload, the GPU's timestamps span the
/// pause as well, since nothing can mark its start once it has begun.
class HostPauses {
 public:
  explicit HostPauses(const Trace& trace) : calls_(trace, kOpenGlCall) {
    constexpr Nanos kShortestPause = std::chrono::milliseconds(1);
    std::map<ThreadId, IntervalSet> in_calls;
    trace.for_each<GraphicsEvent>(kOpenGlCall,
                                  [&](auto& call) { in_calls[call.thread].push_back(call.time); });
    for (auto& [thread, times] : in_calls) {
      sort_with(times, outer_first);
      for (size_t i = 1; i < times.size(); ++i) {
        if (times[i].start - times[i - 1].end >= kShortestPause)
          pauses_[thread].push_back({times[i - 1].end, times[i].start});
      }
    }
  }

  /// The workload's time without them.
  IntervalSet at_work(const GraphicsEvent& workload) const {
    const IntervalSet* pauses = find_value(pauses_, workload.thread);
    const Interval* first = calls_.find(workload.thread, workload.correlation);
    const Interval* last = calls_.find(workload.thread, workload.last_correlation);
    if (workload.event_class != GraphicsClass::kOpenGlWork || pauses == nullptr ||
        first == nullptr || last == nullptr || last->start < first->start)
      return {workload.time};
    const auto from = [&](Nanos time) {
      return std::ranges::lower_bound(*pauses, time, {}, &Interval::start);
    };
    return difference_of({workload.time}, IntervalSet(from(first->start), from(last->start)));
  }

 private:
  HostTimes calls_;
  std::map<ThreadId, IntervalSet> pauses_;
};

class QueueWorkFinder {
 public:
  QueueWorkFinder(const Trace& trace, const RangeIndex& index) : trace_(trace), index_(index) {}

  QueueWork find() && {
    add_api({&kVulkanWork}, kVulkanCall);
    add_api({&kOpenGlWork, &kOpenGlGroupWork}, kOpenGlCall);
    return std::move(work_);
  }

 private:
  struct Stored : GraphicsEvent {
    const Kind* kind;
    uint32_t row;
  };
  struct Queue {
    std::vector<Stored> workloads;
    std::vector<Stored> labels;
  };

  QueueSpan span_of(const Stored& event) const {
    return {.time = event.time,
            .process = trace_.process_id(event.thread),
            .kind = event.kind,
            .row = event.row};
  }

  void add_api(std::initializer_list<const Kind*> kinds, const Kind& call_kind) {
    std::map<std::pair<ProcessId, uint32_t>, Queue> queues;
    for (const Kind* kind : kinds) {
      uint32_t row = 0;
      trace_.for_each<GraphicsEvent>(*kind, [&](const GraphicsEvent& read) {
        const Stored event{read, kind, row++};
        Queue& queue = queues[{trace_.process_id(event.thread), event.context}];
        if (event.text == StringId{} && kind != &kOpenGlGroupWork) {
          queue.workloads.push_back(event);
        } else if (!is_queue_label(trace_, event)) {
          queue.labels.push_back(event);
        }
      });
    }
    if (queues.empty()) return;
    const HostTimes calls(trace_, call_kind);
    const HostTimes groups(trace_, kOpenGlGroup);
    for (auto& [key, queue] : queues) {
      const auto by_time = [](auto& a, auto& b) { return outer_first(a.time, b.time); };
      sort_with(queue.workloads, by_time);
      // Of two with the same times, the inner was written first.
      std::ranges::reverse(queue.labels);
      sort_with(queue.labels, by_time);
      const uint32_t first_label = work_.spans.size();
      add_labels(queue.labels, calls, groups);
      add_workloads(queue, first_label, calls);
    }
  }

  /// Those around the calls that submitted it. A label that is being recorded meanwhile says
  /// nothing of what is submitted.
  RangeId range_of_calls(const GraphicsEvent& event, const HostTimes& calls) const {
    const Interval* first = calls.find(event.thread, event.correlation);
    if (first == nullptr) return kNone<RangeId>;
    const Interval* last = calls.find(event.thread, event.last_correlation);
    RangeId range = index_.innermost(
        event.thread,
        {first->start, last != nullptr ? std::max(last->start, first->end) : first->end});
    for (RangeId outer = range; outer != kNone<RangeId>; outer = index_.parent(outer)) {
      if (trace_.ranges[outer].type == NvtxType::kGraphicsLabel) range = index_.parent(outer);
    }
    return range;
  }

  void add_labels(const std::vector<Stored>& labels, const HostTimes& calls,
                  const HostTimes& groups) {
    std::vector<uint32_t> open;
    for (const Stored& label : labels) {
      while (!open.empty() && work_.spans[open.back()].time.end < label.time.end) open.pop_back();
      QueueSpan span = span_of(label);
      span.is_label = true;
      if (label.event_class == GraphicsClass::kOpenGlGroupWork) {
        if (const Interval* pushed = groups.find(label.thread, label.correlation))
          span.range = index_.innermost(label.thread, *pushed);
      } else {
        span.label = label.text;
        span.range = range_of_calls(label, calls);
        // One of no length where another ends came after it.
        if (!open.empty() && label.time.start < work_.spans[open.back()].time.end)
          span.parent = open.back();
      }
      open.push_back(work_.spans.size());
      if (open.size() > RangeIndex::kMostOpen) open.pop_back();
      work_.spans.push_back(span);
    }
  }

  /// A selection can keep a label without the workload around it, and nsys may time labels alone.
  static std::vector<Stored> with_bare_labels(const Queue& queue) {
    const IntervalSet busy = union_of(mapped(queue.workloads, [](auto& one) { return one.time; }));
    std::vector<Stored> all = queue.workloads;
    append(all, filtered(queue.labels, [&](auto& label) { return !meets(busy, label.time); }));
    sort_with(all, [](auto& a, auto& b) { return outer_first(a.time, b.time); });
    return all;
  }

  void add_workloads(const Queue& queue, uint32_t next_label, const HostTimes& calls) {
    const uint32_t end_of_labels = work_.spans.size();
    std::vector<uint32_t> open;
    auto& stretches = work_.queues.emplace_back();
    Nanos at = Nanos::min();
    for (const Stored& workload : with_bare_labels(queue)) {
      const uint32_t whole = work_.spans.size();
      work_.spans.emplace_back(span_of(workload)).range = range_of_calls(workload, calls);
      for (const Interval time : pauses_.at_work(workload)) {
        for (at = std::max(at, time.start); at < time.end;) {
          while (next_label < end_of_labels && work_.spans[next_label].time.start <= at)
            open.push_back(next_label++);
          while (!open.empty() && work_.spans[open.back()].time.end <= at) open.pop_back();
          Nanos until = time.end;
          if (next_label < end_of_labels)
            until = std::min(until, work_.spans[next_label].time.start);
          if (!open.empty()) until = std::min(until, work_.spans[open.back()].time.end);
          stretches.push_back({{at, until}, open.empty() ? whole : open.back()});
          at = until;
        }
      }
    }
  }

  const Trace& trace_;
  const RangeIndex& index_;
  const HostPauses pauses_{trace_};
  QueueWork work_;
};

}  // namespace

QueueWork find_queue_work(const Trace& trace, const RangeIndex& index) {
  return QueueWorkFinder(trace, index).find();
}

PerKind<std::vector<bool>> select_queue_work(const Trace& trace, const RangeIndex& index,
                                             const IdVector<RangeId, char>& marked, bool by_name) {
  DenseIndex<StringId> names;
  for (const RangeId id : trace.ranges.ids()) {
    if (by_name && marked[id] != 0 && trace.ranges[id].is_derived())
      names.insert(trace.ranges[id].name);
  }
  PerKind<std::vector<bool>> rows;
  for (const Kind* kind : kQueueWorkKinds) rows[*kind].resize(trace.table(*kind).size());
  std::vector<bool> spans;
  for (const QueueSpan& span : find_queue_work(trace, index).spans) {
    bool is_kept = (span.parent != QueueSpan::kNoParent && spans[span.parent]) ||
                   (span.label != StringId{} && names.find(span.label));
    for (RangeId range = span.range; range != kNone<RangeId>; range = index.parent(range))
      is_kept |= marked[range] != 0;
    spans.push_back(is_kept);
    if (is_kept) rows[*span.kind][span.row] = true;
  }
  return rows;
}

IntervalSet graphics_busy_time(const Trace& trace, ProcessId process) {
  const HostPauses pauses(trace);
  std::vector<Interval> times;
  for (const Kind* kind : {&kVulkanWork, &kOpenGlWork}) {
    trace.for_each<GraphicsEvent>(*kind, [&](const GraphicsEvent& event) {
      if (event.text == StringId{} && trace.process_id(event.thread) == process)
        append(times, pauses.at_work(event));
    });
  }
  return union_of(std::move(times));
}

}  // namespace gpuprof::analysis
