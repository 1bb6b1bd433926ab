#pragma once

#include "analysis/core/analysis.h"
#include "analysis/replay/replay.h"

namespace gpuprof::analysis::replay {

/// Visits the chain that decided when the run ended, from the last node back to the origin: each
/// node, when it worked, and the time before that since the previous one let it go on.
void walk_back(const Graph& graph, const Timeline& timeline, auto visit) {
  double until = timeline.finish;
  for (uint32_t index = timeline.last; index != 0;) {
    const Timeline::Run& run = timeline.runs[index];
    const Edge* edge = run.edge == Timeline::kNoEdge ? nullptr : &graph.edges[run.edge];
    const uint32_t previous = edge == nullptr ? 0 : edge->from;
    const double start = std::min(run.start, until);
    const double released = std::min(timeline.runs[previous].end, start);
    visit(graph.nodes[index], edge, released, start, until);
    until = released;
    index = previous;
  }
}

enum class PathKind : uint8_t {
  kKernel,
  kCommunication,
  kCopy,
  kMemset,
  kGraph,
  kCall,
  /// The host's time between CUDA calls.
  kHost,
  /// From when an operation could start until it did.
  kLatency,
  kUnexplained,
};

inline constexpr auto kPathKinds =
    std::to_array<std::string_view>({"kernel", "communication", "copy", "memset", "graph", "call",
                                     "host", "latency", "unexplained"});

/// What a node's own time counts as.
PathKind path_kind_of(const Node& node);

struct PathStretch {
  Interval time;
  PathKind kind;
  /// Of the operation, or of the CUDA, OS or MPI call. Empty for host work in no traced call.
  StringId name;
  RegionId region;
  /// One of these two is kNone.
  OpId op;
  ThreadId thread;
};

/// In order. Together they are all the time from the first launch to the end of the last GPU
/// operation. Empty if there is an obstacle_to_replay(). The trace must have kReplayParts.
std::vector<PathStretch> find_critical_path(const Analysis& analysis);

}  // namespace gpuprof::analysis::replay
