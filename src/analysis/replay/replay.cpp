#include "analysis/replay/replay.h"

namespace gpuprof::analysis::replay {
namespace {

/// Serves one node at a time. Nodes come in their measured order, which an edit may upset, so one
/// that is ready early gets the idle time that was left before.
class Server {
 public:
  /// Gives the time when the load is done.
  double serve(double ready, double load) {
    constexpr size_t kMostHoles = 64;
    for (auto hole = ready >= free_at_ ? holes_.end()
                                       : std::ranges::upper_bound(holes_, ready, {}, &Hole::end);
         hole != holes_.end(); ++hole) {
      const double start = std::max(hole->start, ready);
      const double used = std::min(load, hole->end - start);
      hole->start = start + used;
      if ((load -= used) <= 0) return hole->start;
    }
    if (ready > free_at_) holes_.push_back({free_at_, ready});
    if (holes_.size() == 2 * kMostHoles) holes_.erase(holes_.begin(), holes_.begin() + kMostHoles);
    return free_at_ = std::max(free_at_, ready) + load;
  }

 private:
  struct Hole {
    double start, end;
  };
  std::vector<Hole> holes_;
  double free_at_ = 0;
};

/// When the edge's source has done as much as the edge needs.
double released_at(const Edge& edge, const std::vector<Timeline::Run>& runs) {
  const Timeline::Run& from = runs[edge.from];
  return edge.overlap == 0 ? from.end : from.end - edge.overlap * (from.end - from.start);
}

Timeline::Run earliest_start(const Graph& graph, uint32_t node, const Timing& timing,
                             double head_start, const Timeline& so_far) {
  Timeline::Run run{0, 0, Timeline::kNoEdge};
  for (uint32_t e = graph.first_edges[node]; e < graph.first_edges[node + 1]; ++e) {
    const Edge& edge = graph.edges[e];
    if ((timing.ignored & bit(edge.kind)) != 0) continue;
    const double delay = edge.kind == EdgeKind::kHost          ? timing.lead
                         : edge.kind == EdgeKind::kEarlierWork ? edge.latency - head_start
                                                               : edge.latency * timing.latency;
    const double at = released_at(edge, so_far.runs) + delay;
    run.edge = at >= run.start ? e : run.edge;
    run.start = std::max(run.start, at);
  }
  return run;
}

void note_end(const Graph& graph, uint32_t index, double end, Timeline& timeline) {
  if (end < timeline.finish || graph.nodes[index].kind != NodeKind::kOp) return;
  timeline.finish = end;
  timeline.last = index;
}

}  // namespace

void shorten_within(const Node& node, const IntervalSet& times, double part, Timing& timing) {
  const auto shorten = [&](Interval time, double& length) {
    if (time.start < time.end)
      length *= 1 - part * length_of(overlap(times, time)) / length_of(time.duration());
  };
  shorten(node.lead, timing.lead);
  shorten(node.time, timing.duration);
}

void replay(const Graph& graph, const Edit& edit, double head_start, Timeline& result) {
  // The last is kSharedResource's.
  std::vector<Server> servers(graph.resource_count + 1);
  result.runs.resize(graph.nodes.size());
  result.runs.front() = {0, 0, Timeline::kNoEdge};
  result.finish = result.last = 0;
  for (uint32_t i = 1; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    Timing timing{.lead = length_of(node.lead.duration()),
                  .duration = length_of(node.time.duration()),
                  .resource = node.resource};
    if (edit) edit(node, timing);
    Timeline::Run run = earliest_start(graph, i, timing, head_start, result);
    run.end = run.start + timing.duration;
    if (node.sm_share > 0) timing.load = std::max(timing.load, timing.duration * node.sm_share);
    if (timing.load > 0) {
      const double served =
          servers[std::min(timing.resource, graph.resource_count)].serve(run.start, timing.load);
      if (!timing.is_in_background) run.end = std::max(run.end, served);
      note_end(graph, i, served, result);
    }
    result.runs[i] = run;
    note_end(graph, i, run.end, result);
  }
}

Timeline measured_timeline(const Graph& graph) {
  Timeline result;
  result.runs.reserve(graph.nodes.size());
  for (uint32_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    Timeline::Run run{length_of(node.time.start - graph.measured.start),
                      length_of(node.time.end - graph.measured.start), Timeline::kNoEdge};
    double latest = -HUGE_VAL;
    for (uint32_t e = graph.first_edges[i]; e < graph.first_edges[i + 1]; ++e) {
      const Edge& edge = graph.edges[e];
      const double at = released_at(edge, result.runs) +
                        (edge.kind == EdgeKind::kHost ? length_of(node.lead.duration()) : 0);
      if (at < latest) continue;
      latest = at;
      run.edge = e;
    }
    result.runs.push_back(run);
    note_end(graph, i, run.end, result);
  }
  return result;
}

}  // namespace gpuprof::analysis::replay
