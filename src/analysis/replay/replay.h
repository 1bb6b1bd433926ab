#pragma once

#include <functional>

#include "analysis/core/intervals.h"
#include "analysis/replay/graph.h"

namespace gpuprof::analysis::replay {

/// Nanoseconds, as a replay counts them.
inline double length_of(Nanos time) { return static_cast<double>(time.count()); }
inline Nanos to_nanos(double time) {
  const double limit = length_of(kTimeLimit);
  return Nanos(std::llround(std::clamp(time, -limit, limit)));
}

/// How a node runs in a replay. It starts out as measured, and an edit changes it.
struct Timing {
  double lead = 0;
  double duration = 0;
  /// Scales the latencies of its edges.
  double latency = 1;
  /// Edges that it does not wait for, as bit() gives them.
  uint16_t ignored = 0;
  /// How long it needs `resource`, which serves one node at a time.
  double load = 0;
  uint32_t resource = 0;
  /// Nothing but the end of the run waits for the load.
  bool is_in_background = false;

  /// Takes the node out. What came before it still comes before what came after.
  void remove() { duration = latency = 0; }
  /// Moves a part of its time beside the other work.
  void hide(double part, double slowdown = 1) {
    load = part * duration * slowdown;
    is_in_background = true;
    duration *= 1 - part;
    latency *= 1 - part;
  }
};

using Edit = std::function<void(const Node& node, Timing& timing)>;

/// Takes out a part of the node's lead and own time, as far as they lie within `times`.
void shorten_within(const Node& node, const IntervalSet& times, double part, Timing& timing);

struct Timeline {
  struct Run {
    /// From the origin.
    double start, end;
    /// The one of the node's edges that it waited for longest, or kNoEdge.
    uint32_t edge;
  };
  static constexpr uint32_t kNoEdge = UINT32_MAX;

  /// One for each node.
  std::vector<Run> runs;
  /// When all GPU work is done.
  double finish = 0;
  /// The operation that ends last.
  uint32_t last = 0;
};

/// Works out when each node starts, from the edges and the nodes' own times alone. `edit` may be
/// empty. The work of earlier pieces ends sooner by `head_start`. The result's memory is used
/// again.
void replay(const Graph& graph, const Edit& edit, double head_start, Timeline& result);

/// What really happened, in the same form.
Timeline measured_timeline(const Graph& graph);

}  // namespace gpuprof::analysis::replay
