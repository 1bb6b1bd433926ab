#include "model/captured_ranges.h"

#include <deque>

namespace gpuprof {
namespace {

/// The moment at which a node was made, as one thread saw it.
struct CaptureMoment {
  Nanos time;
  uint64_t node;
  ThreadId maker;
};

struct CapturingThread {
  std::vector<CaptureMoment> moments;
  /// Those that hold any of the moments.
  std::vector<Range> ranges;
};

/// By thread. A node that another thread adds to a graph, as autograd's does, is also a moment of
/// the thread that began the graph.
std::map<ThreadId, CapturingThread> find_capture_moments(const Trace& trace) {
  DenseIndex<std::array<uint64_t, 2>> known;
  for (const CapturedRange& range : trace.captured_ranges)
    known.insert({index_of(trace.process_id(range.thread)), range.node});
  std::vector<GraphNode> nodes;
  trace.for_each<GraphNode>(kGraphNode, [&](const GraphNode& node) {
    if (node.original == 0 && !known.find({index_of(trace.process_id(node.thread)), node.node}))
      nodes.push_back(node);
  });
  sort_by(nodes, [](const GraphNode& node) { return node.time.start; });
  std::map<ThreadId, CapturingThread> threads;
  DenseMap<std::array<uint64_t, 2>, ThreadId> beginners;
  for (const GraphNode& node : nodes) {
    // The upper half of CUPTI's id for a node is that of its graph.
    const uint64_t graph = node.node >> 32;
    const ThreadId beginner = beginners.get({index_of(trace.process_id(node.thread)), graph},
                                            [&] { return node.thread; });
    const CaptureMoment moment{node.time.start, node.node, node.thread};
    threads[node.thread].moments.push_back(moment);
    if (beginner != node.thread) threads[beginner].moments.push_back(moment);
  }
  return threads;
}

}  // namespace

void add_captured_ranges(Reader& reader, Trace& trace) {
  std::map<ThreadId, CapturingThread> threads = find_capture_moments(trace);
  Interval span = Interval::nothing();
  for (const auto& [id, thread] : threads)
    span.include({thread.moments.front().time, thread.moments.back().time});
  if (threads.empty()) return;

  const Columns columns = only(kRange.find(Role::kStart), nvtx::kEnd, nvtx::kThread,
                               nvtx::kEndThread, nvtx::kName, nvtx::kDomain);
  reader.scan(kRange, columns, span, [&](Batch& batch) {
    for (size_t row = 0; row < batch.size; ++row) {
      const auto id = id_at<ThreadId>(batch[nvtx::kThread][row]);
      CapturingThread* thread = find_value(threads, id);
      if (thread == nullptr || id_at<ThreadId>(batch[nvtx::kEndThread][row]) != id) continue;
      const Interval time = batch.times()(row);
      const auto next =
          std::ranges::lower_bound(thread->moments, time.start, {}, &CaptureMoment::time);
      if (next != thread->moments.end() && next->time <= time.end)
        thread->ranges.push_back({time, id, id, id_at<StringId>(batch[nvtx::kName][row]),
                                  id_at<StringId>(batch[nvtx::kDomain][row])});
    }
  });

  // The ranges of the thread that began a graph come first, so they lie outside the maker's own.
  DenseMap<std::array<uint64_t, 2>, uint32_t> depths;
  for (const bool is_maker : {false, true}) {
    for (auto& [id, thread] : threads) {
      sort_with(thread.ranges, [](auto& a, auto& b) { return outer_first(a.time, b.time); });
      std::deque<Range> open;
      auto next = thread.ranges.begin();
      for (const CaptureMoment& moment : thread.moments) {
        if ((moment.maker == id) != is_maker) continue;
        // Where ids name no graph, a thread with ranges of its own may be capturing another.
        if (!is_maker && moment.node >> 32 == 0 && !threads.at(moment.maker).ranges.empty())
          continue;
        for (; next != thread.ranges.end() && next->time.start <= moment.time; ++next)
          open.push_back(*next);
        std::erase_if(open, [&](const Range& range) { return range.time.end < moment.time; });
        while (open.size() > CapturedRange::kMostForNode) open.pop_front();
        uint32_t& depth = depths[{index_of(trace.process_id(id)), moment.node}];
        for (const Range& range : open) {
          const CapturedRange captured{{moment.time, moment.time},
                                       moment.maker,
                                       range.name,
                                       range.domain,
                                       depth++,
                                       moment.node};
          trace.table(kCapturedRange).add(&captured);
        }
      }
    }
  }
}

}  // namespace gpuprof
