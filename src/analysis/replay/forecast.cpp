#include "analysis/replay/forecast.h"

#include <numeric>

namespace gpuprof::analysis::replay {
namespace {

Pace pace_of(const Graph& graph, const Timeline& timeline, Interval steady) {
  Pace pace;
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
    pace.times.at(limit_of(last)) = timeline.finish;
    return pace;
  }
  walk_back(graph, timeline,
            [&](const Node& node, const Edge* edge, double released, double start, double end) {
              if (node.work_start < steady.start || node.work_start >= steady.end) return;
              const bool is_host_work = edge != nullptr && edge->kind == EdgeKind::kHost;
              const Pace::Limit before = !is_host_work                 ? Pace::kLatency
                                         : node.mpi_call != StringId{} ? Pace::kCommunication
                                         : start - released <= length_of(kLongestDispatch)
                                             ? Pace::kLaunches
                                             : Pace::kHostWork;
              pace.times.at(before) += start - released;
              pace.times.at(limit_of(node)) += end - start;
            });
  return pace;
}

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

struct Forecaster::PieceForecasts {
  Interval measured;
  double replayed = 0;
  /// The first of the step edges that lie in the piece.
  size_t first_edge = 0;
  /// Their `step_savings` say how much sooner each of those edges comes.
  std::vector<Forecast> edited;
};

Forecaster::Forecaster(const Schedule& schedule, const std::optional<Steps>& steps,
                       size_t piece_ops)
    : schedule_(schedule), pieces_(schedule.split(piece_ops)) {
  if (steps) {
    for (const Interval step : steps->timed()) step_edges_.push_back(step.start);
    step_edges_.push_back(steps->timed().back().end);
  }
  if (pieces_.size() == 1) graph_ = schedule.graph_of(pieces_.front());
}

Forecaster::PieceForecasts Forecaster::run_piece(const Graph& graph,
                                                 const std::vector<Request>& requests) const {
  Timeline unedited;
  replay(graph, {}, unedited);
  PieceForecasts result{graph.measured, unedited.finish, 0, std::vector<Forecast>(requests.size())};
  // A step starts with its first operation.
  std::vector<uint32_t> openers;
  auto edge = step_edges_.end();
  for (uint32_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (node.is_on_host()) continue;
    if (openers.empty() && edge == step_edges_.end()) {
      edge = std::ranges::lower_bound(step_edges_, node.work_start);
      result.first_edge = edge - step_edges_.begin();
    }
    for (; edge != step_edges_.end() && *edge <= node.work_start; ++edge) openers.push_back(i);
    if (edge == step_edges_.end()) break;
  }
  const size_t lanes = graph_ ? std::min(core_count(), requests.size()) : 1;
  const auto run_lane = [&](size_t lane) {
    Timeline edited;
    for (size_t i = lane; i < requests.size(); i += lanes) {
      replay(graph, requests[i].edit, edited);
      Forecast& forecast = result.edited[i];
      forecast.saving = unedited.finish - edited.finish;
      if (!requests[i].wants_details) continue;
      forecast.pace = pace_of(
          graph, edited,
          step_edges_.empty() ? kAllTime : Interval{step_edges_.front(), step_edges_.back()});
      for (const uint32_t node : openers)
        forecast.step_savings.push_back(unedited.runs[node].start - edited.runs[node].start);
    }
  };
  lanes == 1 ? run_lane(0) : parallel_for(lanes, run_lane);
  return result;
}

Forecasts Forecaster::run(const std::vector<Request>& requests) const {
  std::vector<PieceForecasts> pieces(pieces_.size());
  if (graph_) {
    pieces.front() = run_piece(*graph_, requests);
  } else {
    parallel_for(pieces.size(), [&](size_t i) {
      pieces[i] = run_piece(schedule_.graph_of(pieces_[i]), requests);
    });
  }
  Forecasts result{.edited = std::vector<Forecast>(requests.size())};
  Interval measured = Interval::nothing();
  double error = 0;
  for (const PieceForecasts& piece : pieces) {
    measured.include(piece.measured);
    error += piece.replayed - length_of(piece.measured.duration());
  }
  result.measured = measured.duration();
  result.replayed = std::max(Nanos(0), to_nanos(length_of(result.measured) + error));
  for (size_t i = 0; i < requests.size(); ++i) {
    Forecast& whole = result.edited[i];
    // How much sooner each step edge comes.
    std::vector<double> gains;
    for (const PieceForecasts& piece : pieces) {
      const Forecast& part = piece.edited[i];
      if (!part.step_savings.empty()) gains.resize(piece.first_edge, whole.saving);
      for (const double gain : part.step_savings) gains.push_back(whole.saving + gain);
      whole.saving += part.saving;
      for (size_t k = 0; k < part.pace.times.size(); ++k)
        whole.pace.times.at(k) += part.pace.times.at(k);
    }
    if (!requests[i].wants_details) continue;
    gains.resize(step_edges_.size(), whole.saving);
    for (size_t k = 1; k < gains.size(); ++k) whole.step_savings.push_back(gains[k] - gains[k - 1]);
  }
  return result;
}

}  // namespace gpuprof::analysis::replay
