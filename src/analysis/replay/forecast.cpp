#include "analysis/replay/forecast.h"

#include <numeric>

namespace gpuprof::analysis::replay {
namespace {

void add_pace(const Graph& graph, const Timeline& timeline, Interval steps, Forecast& forecast) {
  const auto add = [&](Pace::Limit limit, double time, bool is_in_steps) {
    forecast.run_pace.times.at(limit) += time;
    if (is_in_steps) forecast.step_pace.times.at(limit) += time;
  };
  const Node& last = graph.nodes[timeline.last];
  const auto limit_of = [](const Node& node) {
    switch (path_kind_of(node)) {
      case PathKind::kCommunication: return Pace::kCommunication;
      case PathKind::kCopy: return Pace::kCopies;
      case PathKind::kCall:
        return node.kind == NodeKind::kLaunch ? Pace::kLaunches : Pace::kHostWork;
      default: return Pace::kKernels;
    }
  };
  // Work in the background that ends well after all else has been busy throughout.
  if (timeline.finish > 1.1 * timeline.runs[timeline.last].end) {
    return add(limit_of(last), timeline.finish, true);
  }
  walk_back(graph, timeline,
            [&](const Node& node, const Edge* edge, double released, double start, double end) {
              const bool is_in_steps =
                  steps.start <= node.work_start && node.work_start < steps.end;
              const bool is_host_work = edge != nullptr && edge->kind == EdgeKind::kHost;
              const Pace::Limit before = !is_host_work                 ? Pace::kLatency
                                         : node.mpi_call != StringId{} ? Pace::kCommunication
                                         : start - released <= length_of(kLongestDispatch)
                                             ? Pace::kLaunches
                                             : Pace::kHostWork;
              // The first step may follow the whole start-up.
              add(before, start - released,
                  is_in_steps && (!is_host_work || node.lead.start >= steps.start));
              add(limit_of(node), end - start, is_in_steps);
            });
}

/// A piece of the run, replayed as it is.
struct Baseline {
  Baseline() = default;
  Baseline(Graph made, const std::vector<Nanos>& step_edges) : graph(std::move(made)) {
    replay(graph, {}, 0, timeline);
    std::optional<size_t> edge;
    for (uint32_t i = 0; i < graph.nodes.size(); ++i) {
      const Node& node = graph.nodes[i];
      if (node.kind == NodeKind::kLaunch) last_launch = i;
      if (node.is_on_host()) continue;
      if (!edge)
        edge = first_edge =
            std::ranges::lower_bound(step_edges, node.work_start) - step_edges.begin();
      for (; *edge < step_edges.size() && step_edges[*edge] <= node.work_start; ++*edge)
        openers.push_back(i);
    }
  }

  Graph graph;
  Timeline timeline;
  /// The origin if there is none.
  uint32_t last_launch = 0;
  /// The first operation of each step that starts in the piece, and the number of the first step.
  std::vector<uint32_t> openers;
  size_t first_edge = 0;
};

/// An edit's replay, piece after piece. The host and the GPU may have gained different times.
struct EditedRun {
  void add(const Baseline& piece, const Forecaster::Request& request, Interval steady,
           Timeline& edited) {
    if (piece.graph.measured.end < request.from) return;
    replay(piece.graph, request.edit, forecast.saving - host_gain, edited);
    const auto gain_at = [&](uint32_t node) {
      return host_gain + piece.timeline.runs[node].start - edited.runs[node].start;
    };
    if (request.wants_details) {
      add_pace(piece.graph, edited, steady, forecast);
      if (!piece.openers.empty()) edge_gains.resize(piece.first_edge, forecast.saving);
      for (const uint32_t node : piece.openers) edge_gains.push_back(gain_at(node));
    }
    forecast.saving = host_gain + piece.timeline.finish - edited.finish;
    host_gain = piece.last_launch == 0 ? forecast.saving : gain_at(piece.last_launch);
  }

  Forecast forecast;
  double host_gain = 0;
  /// How much sooner each step starts.
  std::vector<double> edge_gains;
};

}  // namespace

double Pace::percent() const {
  const double total = std::accumulate(times.begin(), times.end(), 0.0);
  return total > 0 ? 100 * std::ranges::max(times) / total : 0;
}

Nanos Forecast::median_step(const Steps& steps, double part) const {
  std::vector<int64_t> lengths;
  for (const Interval step : steps.timed()) {
    const double saved = step_savings.empty() ? 0 : part * step_savings[lengths.size()];
    lengths.push_back(std::max<int64_t>(0, to_nanos(length_of(step.duration()) - saved).count()));
  }
  return to_nanos(quantile(lengths, 0.5));
}

double Forecast::saving_in_steps() const {
  return std::accumulate(step_savings.begin(), step_savings.end(), 0.0);
}

Forecaster::Forecaster(const Schedule& schedule, const std::optional<Steps>& steps,
                       size_t piece_ops)
    : schedule_(schedule), pieces_(schedule.split(piece_ops)) {
  if (!steps) return;
  for (const Interval step : steps->timed()) step_edges_.push_back(step.start);
  step_edges_.push_back(steps->timed().back().end);
}

Forecasts Forecaster::run(const std::vector<Request>& requests) const {
  const Interval steady =
      step_edges_.empty() ? kAllTime : Interval{step_edges_.front(), step_edges_.back()};
  std::vector<EditedRun> runs(requests.size());
  Interval measured = Interval::nothing();
  double error = 0;
  // Each edit goes through the pieces in order, so a piece follows one edit behind the one before.
  std::vector<Turns> turns(requests.size() + 1);
  parallel_for(pieces_.size(), [&](size_t number) {
    Baseline piece;
    Timeline edited;
    size_t done = 0;
    turns.back().take(
        number,
        [&] {
          piece = {schedule_.graph_of(pieces_[number]), step_edges_};
        },
        [&] {
          measured.include(piece.graph.measured);
          error += piece.timeline.finish - length_of(piece.graph.measured.duration());
          ++done;
        });
    // A turn is skipped only if another piece has thrown.
    for (size_t i = 0; i < requests.size() && done == i + 1; ++i) {
      turns[i].take(
          number, [] {},
          [&] {
            runs[i].add(piece, requests[i], steady, edited);
            ++done;
          });
    }
  });
  Forecasts result{
      measured.duration(), std::max(Nanos(0), measured.duration() + to_nanos(error)), {}};
  for (size_t i = 0; i < requests.size(); ++i) {
    EditedRun& run = runs[i];
    if (requests[i].wants_details) run.edge_gains.resize(step_edges_.size(), run.forecast.saving);
    for (size_t k = 1; k < run.edge_gains.size(); ++k)
      run.forecast.step_savings.push_back(run.edge_gains[k] - run.edge_gains[k - 1]);
    result.edited.push_back(std::move(run.forecast));
  }
  return result;
}

}  // namespace gpuprof::analysis::replay
