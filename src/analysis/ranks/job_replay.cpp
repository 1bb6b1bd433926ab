#include "analysis/ranks/job_replay.h"

namespace gpuprof::analysis::ranks {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();

/// A rank's own time after an edit. Time that it loses in long gaps goes from those, since its
/// peers may gain nothing if its other work is shortened instead.
class EditedTime {
 public:
  EditedTime(const RankSummary& rank, const Clock& clock, const Pace& pace,
             const IntervalSet& hidden_waits, auto scale_of)
      : own_(rank, hidden_waits),
        gaps_(difference_of(rank.gaps, hidden_waits)),
        clock_(clock),
        pace_(pace) {
    for (size_t step = 0; step < pace.step_count(); ++step) {
      const Interval time = pace.step_of(clock, step);
      const double all = own_.within(time);
      const double gaps = in_gaps(time);
      const double scale = scale_of(step);
      const double removed = (1 - scale) * all;
      const double from_gaps = std::min(gaps - pace.median_gaps[step], removed);
      scales_.push_back(from_gaps > 0 && all > gaps
                            ? Scales{1 - from_gaps / gaps, 1 - (removed - from_gaps) / (all - gaps)}
                            : Scales{scale, scale});
    }
  }

  double within(Interval time) const {
    const double middle = clock_(time.start + time.duration() / 2);
    if (middle < pace_.edges.front()) return own_.within(time);
    const Scales scales = scales_[pace_.step_at(middle)];
    return in_gaps(time) * scales.of_gaps + (own_.within(time) - in_gaps(time)) * scales.of_rest;
  }

 private:
  struct Scales {
    double of_gaps;
    double of_rest;
  };

  double in_gaps(Interval time) const { return static_cast<double>(overlap(gaps_, time).count()); }

  OwnClock own_;
  IntervalSet gaps_;
  const Clock& clock_;
  const Pace& pace_;
  std::vector<Scales> scales_;
};

/// One rank's way through its collectives.
class RankReplay {
 public:
  /// With `counts_lead_in`, it begins at its first operation, and else at its first collective.
  RankReplay(const RankSummary& rank, const EditedTime& own, bool counts_lead_in)
      : rank_(rank), ready_at_(rank.runs.size(), kNever) {
    // Twice a collective's number is its start, and one more is the wait for it.
    for (uint32_t point = 0; point < 2 * rank.runs.size(); ++point) {
      if (point % 2 == 0 || rank.runs[point / 2].stall > Nanos(0)) points_.push_back(point);
    }
    sort_by(points_, [this](uint32_t point) { return time_of(point); });
    Nanos before = counts_lead_in || points_.empty() ? rank.span.start : time_of(points_.front());
    for (const uint32_t point : points_) {
      const Nanos time = std::max(before, time_of(point));
      lengths_.push_back(static_cast<float>(own.within({std::exchange(before, time), time})));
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

JobForecast replay_job(const std::vector<RankSummary>& ranks, const Matches& matches,
                       const Pace& pace, const std::vector<IntervalSet>& hidden_waits,
                       const PaceEdit& edit) {
  std::vector<RankReplay> replays;
  replays.reserve(ranks.size());
  std::vector<std::vector<std::array<uint32_t, 2>>> members(matches.instances.size());
  for (uint32_t rank = 0; rank < ranks.size(); ++rank) {
    const Clock& clock = matches.clocks[rank];
    const bool counts_lead_in = pace.is_whole_run && pace.times[rank].front() >= 0;
    const EditedTime own(ranks[rank], clock, pace, hidden_waits[rank],
                         [&](size_t step) { return edit(rank, step); });
    replays.emplace_back(ranks[rank], own, counts_lead_in);
    if (counts_lead_in) replays.back().begin_at(clock(ranks[rank].span.start));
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
  const auto edge = [&](size_t i) {
    return pace.instances[i] == kNone<uint32_t> ? pace.edges[i] : ends[pace.instances[i]];
  };
  return {last_end, mapped(IdRange<uint32_t>(pace.step_count()),
                           [&](size_t i) { return edge(i + 1) - edge(i); })};
}

}  // namespace gpuprof::analysis::ranks
