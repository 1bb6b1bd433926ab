#include "analysis/ranks/clocks.h"

#include <set>

namespace gpuprof::analysis::ranks {
namespace {

/// On one host, the ends of a collective lie 10 to 22 us apart.
constexpr double kTightFit = 20e3;
/// A quartz clock is within 100 parts in a million, so two are within twice that.
constexpr double kLargestClockDrift = 200e-6;

constexpr double kLargestDoubtfulOffset = 200e6;

/// What to add to one rank's times to get another's.
struct ClockFit {
  double offset = 0;
  double drift = 0;
  /// The median distance of the ends that is left, and the median length of the shorter kernel.
  double residual = 0;
  double transfer = 0;
  /// Only the wall clocks say which collectives are the same.
  bool is_ambiguous = false;
};

/// Works out which collectives of two ranks are the same, and from that how their clocks differ.
class ClockFitter {
 public:
  struct Side {
    const RankSummary& rank;
    const Clock& clock;
    const std::vector<uint32_t>& runs;

    int64_t size() const { return std::ssize(runs); }
    const CollectiveRun& operator[](int64_t i) const { return rank.runs[runs[i]]; }
    double end(int64_t i) const { return clock((*this)[i].time.end); }
  };

  ClockFitter(Side own, Side other, const Group& group)
      : own_(own),
        other_(other),
        has_equal_sizes_(group.operation == Operation::kAllReduce),
        most_each_way_(group.is_certain ? 2048 : 128) {}

  std::optional<ClockFit> fit() const {
    const std::vector<int64_t> shifts = find_shifts();
    if (shifts.empty()) return std::nullopt;
    std::vector<double> times;
    std::vector<double> distances;
    std::vector<double> transfers;
    for_each_pair(shifts.front(), 1024, [&](int64_t i, int64_t j) {
      times.push_back(own_.end(i));
      distances.push_back(other_.end(j) - own_.end(i));
      const Nanos shorter = std::min(own_[i].time.duration(), other_[j].time.duration());
      transfers.push_back(static_cast<double>(shorter.count()));
    });
    const auto with_drift = [&](double drift) {
      std::vector<double> rest(times.size());
      for (size_t i = 0; i < rest.size(); ++i) rest[i] = distances[i] - drift * times[i];
      const double offset = median_of(rest);
      for (double& distance : rest) distance = std::abs(distance - offset);
      return ClockFit{offset, drift, median_of(rest, 0.6), median_of(transfers),
                      shifts.size() > 1 || times.size() < 3};
    };
    // Medians, since some ends lie far from their peers'.
    const ptrdiff_t third = std::ssize(times) / 3;
    const auto rise = [third](const std::vector<double>& values) {
      return median_of({values.end() - third, values.end()}) -
             median_of({values.begin(), values.begin() + third});
    };
    const ClockFit steady = with_drift(0);
    if (third < 3 || !(std::abs(rise(distances)) < kLargestClockDrift * rise(times))) return steady;
    const ClockFit drifting = with_drift(rise(distances) / rise(times));
    return drifting.residual < steady.residual ? drifting : steady;
  }

 private:
  int64_t overlap_at(int64_t shift) const {
    return std::min(own_.size(), other_.size() - shift) - std::max<int64_t>(0, -shift);
  }

  /// Up to `most` of them, evenly spread.
  void for_each_pair(int64_t shift, int64_t most, auto visit) const {
    const int64_t count = overlap_at(shift);
    for (int64_t k = 0; k < std::min(count, most); ++k) {
      const int64_t i = std::max<int64_t>(0, -shift) + k * count / std::min(count, most);
      visit(i, i + shift);
    }
  }

  std::vector<int64_t> shift_by_sequence() const {
    const auto numbers =
        mapped(other_.runs, [this](uint32_t run) { return other_.rank.runs[run].sequence; });
    for (int64_t i = 0; i < own_.size(); ++i) {
      const auto same = std::ranges::lower_bound(numbers, own_[i].sequence);
      if (same != numbers.end() && *same == own_[i].sequence) return {same - numbers.begin() - i};
    }
    return {};
  }

  /// Those that the wall clocks allow, and those that line up the starts or the ends.
  std::set<int64_t> likely_shifts() const {
    constexpr double kLargestSkew = 1e9;
    constexpr int64_t kNear = 32;
    const auto first_after = [this](double time) {
      return std::ranges::partition_point(other_.runs,
                                          [&](uint32_t run) {
                                            return other_.clock(other_.rank.runs[run].time.end) <
                                                   time;
                                          }) -
             other_.runs.begin();
    };
    const int64_t middle = own_.size() / 2;
    const int64_t nearest = first_after(own_.end(middle));
    const int64_t low =
        std::max(first_after(own_.end(middle) - kLargestSkew), nearest - most_each_way_);
    const int64_t high =
        std::min(first_after(own_.end(middle) + kLargestSkew), nearest + most_each_way_);
    std::set<int64_t> shifts;
    const auto add = [&](int64_t first, int64_t last) {
      for (int64_t shift = first - kNear; shift <= last + kNear; ++shift) {
        if (2 * overlap_at(shift) >= std::min(own_.size(), other_.size())) shifts.insert(shift);
      }
    };
    add(low - middle, high - middle);
    add(0, 0);
    add(other_.size() - own_.size(), other_.size() - own_.size());
    return shifts;
  }

  /// How many more collectives the other rank recorded before the first of ours. With the right
  /// number the distance between the ends stays the same, whatever the clocks say.
  /// Steps can be so alike that several fit. Then the nearest by the wall clocks comes first.
  std::vector<int64_t> find_shifts() const {
    if (own_[0].sequence >= 0 && other_[0].sequence >= 0) return shift_by_sequence();
    struct Trial {
      int64_t shift;
      double unevenness;
      double distance;
    };
    std::vector<Trial> trials;
    for (const int64_t shift : likely_shifts()) {
      std::vector<double> changes;
      std::optional<double> last;
      size_t unlike = 0;
      for_each_pair(shift, 32, [&](int64_t i, int64_t j) {
        const double distance = other_.end(j) - own_.end(i);
        if (last) changes.push_back(std::abs(distance - *last));
        last = distance;
        unlike += has_equal_sizes_ && own_[i].bytes != other_[j].bytes ? 1 : 0;
      });
      if (last && 4 * unlike <= changes.size())
        trials.push_back({shift, median_of(changes, 0.75), std::abs(*last)});
    }
    if (trials.empty()) return {};
    const double good = 2 * std::ranges::min(trials, {}, &Trial::unevenness).unevenness + kTightFit;
    std::erase_if(trials, [good](const Trial& trial) { return trial.unevenness > good; });
    sort_by(trials, [](const Trial& trial) { return trial.distance; });
    return mapped(trials, [](const Trial& trial) { return trial.shift; });
  }

  Side own_;
  Side other_;
  bool has_equal_sizes_;
  /// Fewer where many pairs of ranks must be tried.
  int64_t most_each_way_;
};

/// Sets of ranks whose clocks agree, which grow as collectives tie them together.
class ClockSets {
 public:
  explicit ClockSets(const std::vector<RankSummary>& ranks) : ranks_(ranks) {
    int64_t earliest = INT64_MAX;
    for (const RankSummary& rank : ranks) {
      if (rank.wall_clock_origin > 0) earliest = std::min(earliest, rank.wall_clock_origin);
    }
    DenseMap<uint64_t, uint32_t> first_of_file;
    sets_.resize(ranks.size());
    for (uint32_t i = 0; i < ranks.size(); ++i) {
      const int64_t origin = ranks[i].wall_clock_origin;
      const auto offset = static_cast<double>(origin > 0 ? origin - earliest : 0);
      clocks_.push_back({offset, offset});
      // A file has one clock, unless a tool has merged it from several hosts.
      const uint32_t first = first_of_file.get(ranks[i].file, [i] { return i; });
      set_of_.push_back(i - first < kMostGpusOfHost ? first : i);
      sets_[set_of_.back()].push_back(i);
    }
  }

  bool agree(uint32_t rank, uint32_t other) const { return set_of_[rank] == set_of_[other]; }

  std::optional<ClockFit> fit(const Group& group, const Member& own, const Member& other) const {
    if (agree(own.rank, other.rank)) return std::nullopt;
    return ClockFitter({ranks_[own.rank], clocks_[own.rank], own.runs},
                       {ranks_[other.rank], clocks_[other.rank], other.runs}, group)
        .fit();
  }

  void join(uint32_t own, uint32_t other, ClockFit fit) {
    if (sets_[set_of_[own]].size() > sets_[set_of_[other]].size()) {
      std::swap(own, other);
      fit = {-fit.offset / (1 + fit.drift), 1 / (1 + fit.drift) - 1};
    }
    for (const uint32_t rank : std::exchange(sets_[set_of_[own]], {})) {
      move(clocks_[rank], fit);
      sets_[set_of_[rank] = set_of_[other]].push_back(rank);
    }
  }

  /// Each set goes by the wall clock of its first rank.
  std::vector<Clock> finish() && {
    for (const std::vector<uint32_t>& set : sets_) {
      if (set.empty()) continue;
      const Clock first = clocks_[std::ranges::min(set)];
      const ClockFit back{first.wall_offset - first.offset / (1 + first.drift),
                          1 / (1 + first.drift) - 1};
      for (const uint32_t rank : set) move(clocks_[rank], back);
    }
    return std::move(clocks_);
  }

 private:
  static constexpr uint32_t kMostGpusOfHost = 8;

  static void move(Clock& clock, const ClockFit& fit) {
    clock.offset = clock.offset * (1 + fit.drift) + fit.offset;
    clock.drift = (1 + clock.drift) * (1 + fit.drift) - 1;
  }

  const std::vector<RankSummary>& ranks_;
  std::vector<Clock> clocks_;
  std::vector<uint32_t> set_of_;
  std::vector<std::vector<uint32_t>> sets_;
};

}  // namespace

std::vector<Clock> align_clocks(const std::vector<RankSummary>& ranks,
                                const std::vector<Group>& groups) {
  ClockSets sets(ranks);
  struct Doubtful {
    const Group* group;
    const Member* own;
    const Member* other;
    ClockFit fit;
  };
  std::vector<Doubtful> doubtful;
  for (const Group& group : groups) {
    const std::vector<Member>& members = group.members;
    if (!group.is_certain && is_point_to_point(group.operation) && members.size() > 2) continue;
    // True if no other peer need be tried.
    const auto try_pair = [&](const Member& own, const Member& other) {
      if (sets.agree(own.rank, other.rank)) return group.is_certain;
      const std::optional<ClockFit> fit = sets.fit(group, own, other);
      if (!fit) return false;
      if (!fit->is_ambiguous && synchronizes(group.operation) && fit->residual < kTightFit) {
        sets.join(own.rank, other.rank, *fit);
        return group.is_certain;
      }
      // Even a named communicator may be that of another run. With no name, a loose fit is no
      // reason to doubt the wall clocks by much.
      const bool is_near =
          std::abs(fit->offset) < kLargestDoubtfulOffset || fit->residual < kTightFit;
      const bool fits =
          group.is_certain ? fit->residual < std::max(25 * kTightFit, fit->transfer / 4)
                           : is_near && fit->residual < std::max(5 * kTightFit, fit->transfer / 10);
      if (fits) doubtful.push_back({&group, &own, &other, *fit});
      return fits && group.is_certain;
    };
    for (size_t i = 1; i < members.size(); ++i) {
      const size_t tried = group.is_certain ? 1 : kPeersTried;
      bool is_done = false;
      for (size_t j = 0; j < std::min(i, tried) && !is_done; ++j)
        is_done = try_pair(members[i], members[j]);
      for (size_t j = i; j-- > tried && i - j <= tried && !is_done;)
        is_done = try_pair(members[i], members[j]);
    }
  }
  // The best first, since ranks that merely keep pace fit too, but worse.
  sort_by(doubtful, [](const Doubtful& pair) {
    return std::tuple(pair.fit.is_ambiguous, !pair.group->is_certain, pair.fit.residual);
  });
  for (const auto& [group, own, other, earlier_fit] : doubtful) {
    if (const auto fit = sets.fit(*group, *own, *other)) sets.join(own->rank, other->rank, *fit);
  }
  return std::move(sets).finish();
}

}  // namespace gpuprof::analysis::ranks
