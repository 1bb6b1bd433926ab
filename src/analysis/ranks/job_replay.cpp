#include "analysis/ranks/job_replay.h"

namespace gpuprof::analysis::ranks {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();

/// One rank's way through its collectives.
class RankReplay {
 public:
  RankReplay(const RankSummary& rank, const OwnClock& own, auto scale_at)
      : rank_(rank), ready_at_(rank.runs.size(), kNever) {
    // Twice a collective's number is its start, and one more is the wait for it.
    for (uint32_t point = 0; point < 2 * rank.runs.size(); ++point) {
      if (point % 2 == 0 || rank.runs[point / 2].stall > Nanos(0)) points_.push_back(point);
    }
    sort_by(points_, [this](uint32_t point) { return time_of(point); });
    for (size_t i = 0; i < points_.size(); ++i) {
      const Interval before{time_of(points_[i - (i > 0 ? 1 : 0)]), time_of(points_[i])};
      lengths_.push_back(
          static_cast<float>(own.within(before) * scale_at(before.start + before.duration() / 2)));
    }
  }

  bool has_begun() const { return now_ != kNever; }

  /// When it starts a collective. `end_of(run)` is kNever until the replay has come to that one.
  double reach(uint32_t run, auto end_of) {
    while (ready_at_[run] == kNever) {
      now_ += lengths_[next_];
      const uint32_t point = points_[next_++];
      if (point % 2 == 1) awaited_.push_back(point / 2);
      std::erase_if(awaited_, [&](uint32_t awaited) {
        now_ = std::max(now_, end_of(awaited));
        return end_of(awaited) != kNever;
      });
      if (point % 2 == 0) ready_at_[point / 2] = now_;
    }
    return std::max(ready_at_[run], stream_end(run));
  }

  void begin_at(double time) { now_ = time; }
  double& stream_end(uint32_t run) {
    return stream_ends_.get(rank_.runs[run].stream, [] { return kNever; });
  }

 private:
  Nanos time_of(uint32_t point) const {
    return point % 2 == 0 ? rank_.runs[point / 2].ready : rank_.runs[point / 2].time.end;
  }

  const RankSummary& rank_;
  std::vector<uint32_t> points_;
  /// The own time before each point.
  std::vector<float> lengths_;
  size_t next_ = 0;
  double now_ = kNever;
  std::vector<double> ready_at_;
  std::vector<uint32_t> awaited_;
  DenseMap<uint32_t, double> stream_ends_;
};

}  // namespace

double replay_job(const std::vector<RankSummary>& ranks, const Matches& matches, const Pace& pace,
                  const std::vector<IntervalSet>& hidden_waits, const PaceEdit& edit) {
  std::vector<RankReplay> replays;
  replays.reserve(ranks.size());
  std::vector<std::vector<std::array<uint32_t, 2>>> members(matches.instances.size());
  for (uint32_t rank = 0; rank < ranks.size(); ++rank) {
    replays.emplace_back(ranks[rank], OwnClock(ranks[rank], hidden_waits[rank]), [&](Nanos time) {
      const double at = matches.clocks[rank](time);
      return at < pace.edges.front() ? 1 : edit(rank, pace.step_at(at));
    });
    for (uint32_t run = 0; run < ranks[rank].runs.size(); ++run)
      members[matches.of_runs[rank][run]].push_back({rank, run});
  }
  std::vector<double> ends(matches.instances.size(), kNever);
  double last_end = kNever;
  // In this order, whatever a rank waited for before it started a collective comes first.
  for (const uint32_t id :
       ids_by(ends.size(), [&](uint32_t i) { return matches.instances[i].last_arrival; })) {
    const Instance& instance = matches.instances[id];
    const auto reach = [&](uint32_t rank, uint32_t run) {
      return replays[rank].reach(
          run, [&](uint32_t other) { return ends[matches.of_runs[rank][other]]; });
    };
    double start = kNever;
    for (const auto [rank, run] : members[id]) {
      if (replays[rank].has_begun()) start = std::max(start, reach(rank, run));
    }
    if (start == kNever) start = instance.last_arrival;
    ends[id] = start + static_cast<double>(instance.transfer.count());
    last_end = std::max(last_end, ends[id]);
    for (const auto [rank, run] : members[id]) {
      // A rank whose recording starts late joins the others wherever they have got to.
      if (!replays[rank].has_begun()) {
        replays[rank].begin_at(start - instance.last_arrival +
                               matches.clocks[rank](ranks[rank].runs[run].ready));
        reach(rank, run);
      }
      replays[rank].stream_end(run) = ends[id];
    }
  }
  return last_end;
}

}  // namespace gpuprof::analysis::ranks
