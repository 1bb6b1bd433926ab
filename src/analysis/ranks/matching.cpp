#include "analysis/ranks/matching.h"

#include <set>

namespace gpuprof::analysis::ranks {
namespace {

/// What the aligned clocks may be off by, in nanoseconds.
constexpr double kClockSlack = 100e3;
/// A send can end so much before its receive, while buffers drain.
constexpr double kMessageSlack = 2e6;

class Matcher {
 public:
  explicit Matcher(const std::vector<RankSummary>& ranks) : ranks_(ranks) {
    const std::vector<Group> groups = group_collectives(ranks);
    found_.clocks = align_clocks(ranks, groups);
    for (const RankSummary& rank : ranks)
      found_.of_runs.emplace_back(rank.runs.size(), kNone<uint32_t>);
    for (const Group& group : groups) {
      if (!group.is_certain && is_point_to_point(group.operation) && !has_even_members(group)) {
        match_messages(group);
      } else {
        match_by_fit(group);
      }
    }
  }

  Matches finish() && {
    measure_instances();
    find_stages();
    return std::move(found_);
  }

 private:
  /// Places in the runs of two ranks.
  using Pairs = std::vector<std::array<uint32_t, 2>>;

  double start(uint32_t rank, uint32_t run) const {
    return found_.clocks[rank](ranks_[rank].runs[run].time.start);
  }
  double end(uint32_t rank, uint32_t run) const {
    return found_.clocks[rank](ranks_[rank].runs[run].time.end);
  }

  uint32_t instance_of(uint32_t rank, uint32_t run) {
    uint32_t& instance = found_.of_runs[rank][run];
    return instance == kNone<uint32_t> ? instance = instance_count_++ : instance;
  }

  /// The kernels of one collective overlap, and end at about the same time.
  bool may_be_one(uint32_t rank, uint32_t run, uint32_t other_rank, uint32_t other_run) const {
    // In a job of 128 GPUs, they were seen to end 3 ms apart.
    constexpr double kFurthestEnds = 5e6;
    const auto [early, late] = std::minmax({end(rank, run), end(other_rank, other_run)});
    const double last_start = std::max(start(rank, run), start(other_rank, other_run));
    return last_start < early + kClockSlack &&
           late - early < std::max(kFurthestEnds, (late - last_start) / 4);
  }

  /// By sequence number, or else one after another for as long as they run at the same time.
  Pairs pair_up(const Member& own, const Member& other) const {
    const auto distance = [&](size_t i, size_t j) {
      return i < own.runs.size() && j < other.runs.size()
                 ? end(own.rank, own.runs[i]) - end(other.rank, other.runs[j])
                 : std::numeric_limits<double>::infinity();
    };
    Pairs pairs;
    bool is_in_step = false;
    for (size_t i = 0, j = 0; i < own.runs.size() && j < other.runs.size();) {
      const auto [ours, theirs] = std::pair(own.runs[i], other.runs[j]);
      const int64_t number = ranks_[own.rank].runs[ours].sequence;
      const int64_t other_number = ranks_[other.rank].runs[theirs].sequence;
      const bool are_numbered = number >= 0 && other_number >= 0;
      const bool meet = may_be_one(own.rank, ours, other.rank, theirs);
      const bool are_nearest = std::abs(distance(i, j)) <=
                               std::min(std::abs(distance(i + 1, j)), std::abs(distance(i, j + 1)));
      is_in_step = meet && (are_numbered ? number == other_number : is_in_step || are_nearest);
      if (is_in_step) {
        pairs.push_back({own.runs[i++], other.runs[j++]});
      } else {
        ++((are_numbered && number != other_number ? number < other_number : distance(i, j) < 0)
               ? i
               : j);
      }
    }
    return pairs;
  }

  void adopt(const Group& group, const Member& own, const Member& other, const Pairs& pairs) {
    for (const auto [ours, theirs] : pairs)
      found_.of_runs[own.rank][ours] = instance_of(other.rank, theirs);
    if (is_point_to_point(group.operation) && !pairs.empty())
      links_.insert(std::minmax(own.rank, other.rank));
  }

  /// In a pipeline, the first and last stages have half as many messages as those between.
  static bool has_even_members(const Group& group) {
    const auto [fewest, most] =
        std::ranges::minmax(mapped(group.members, [](auto& member) { return member.runs.size(); }));
    return group.members.size() == 2 || 4 * fewest >= 3 * most;
  }

  /// Less is better. Nothing if the ends are too far apart for the same collectives.
  std::optional<double> misfit(const Group& group, const Member& own, const Member& other,
                               const Pairs& pairs) const {
    if (group.is_certain)
      return pairs.empty() ? std::nullopt : std::optional(1 / static_cast<double>(pairs.size()));
    std::vector<double> distances;
    std::vector<double> transfers;
    for (const auto [ours, theirs] : pairs) {
      distances.push_back(std::abs(end(own.rank, ours) - end(other.rank, theirs)));
      transfers.push_back(std::min(end(own.rank, ours) - start(own.rank, ours),
                                   end(other.rank, theirs) - start(other.rank, theirs)));
    }
    const double distance = median_of(distances);
    const bool fits = 3 * pairs.size() > std::min(own.runs.size(), other.runs.size()) &&
                      distance < std::max(2 * kClockSlack, median_of(transfers) / 10);
    return fits ? std::optional(distance) : std::nullopt;
  }

  /// Each rank is paired with the leader that fits it best, or leads others itself. With no name
  /// for the communicator, ranks whose kernels end together are thus taken to share one.
  void match_by_fit(const Group& group) {
    std::vector<const Member*> leaders;
    for (const Member& member : group.members) {
      const Member* best = nullptr;
      Pairs best_pairs;
      double least = std::numeric_limits<double>::infinity();
      for (size_t i = 0; i < leaders.size(); ++i) {
        if (i == kPeersTried) i = std::max(i, leaders.size() - kPeersTried);
        Pairs pairs = pair_up(member, *leaders[i]);
        if (const auto distance = misfit(group, member, *leaders[i], pairs);
            distance && *distance < least)
          std::tie(best, best_pairs, least) = std::tuple(leaders[i], std::move(pairs), *distance);
      }
      best != nullptr ? adopt(group, member, *best, best_pairs) : leaders.push_back(&member);
    }
  }

  /// Sends and receives with no peer. A rank's neighbours are the two whose kernels most often end
  /// with its own after one of them has waited.
  void match_messages(const Group& group) {
    struct Message {
      double end;
      uint32_t rank;
      uint32_t run;
    };
    std::vector<Message> messages;
    std::vector<size_t> totals(ranks_.size());
    for (const Member& member : group.members) {
      totals[member.rank] = member.runs.size();
      for (const uint32_t run : member.runs)
        messages.push_back({end(member.rank, run), member.rank, run});
    }
    sort_by(messages, [](const Message& message) { return message.end; });
    const auto for_each_near = [&](double within, auto visit) {
      constexpr size_t kMostCompared = 64;
      for (size_t i = 0; i < messages.size(); ++i) {
        for (size_t j = i + 1; j < std::min(messages.size(), i + kMostCompared) &&
                               messages[j].end - messages[i].end < within;
             ++j) {
          if (messages[i].rank != messages[j].rank) visit(messages[i], messages[j]);
        }
      }
    };
    std::map<Link, size_t> counts;
    for_each_near(kMessageSlack / 4, [&](const Message& a, const Message& b) {
      if (std::abs(start(a.rank, a.run) - start(b.rank, b.run)) > kMessageSlack)
        ++counts[std::minmax(a.rank, b.rank)];
    });
    std::vector<std::pair<Link, size_t>> ranked(counts.begin(), counts.end());
    sort_largest_first(ranked, [](const auto& link) { return link.second; });
    std::vector<int> neighbours(ranks_.size());
    const size_t most = std::ranges::max(totals);
    const auto has_room = [&](uint32_t rank) {
      return neighbours[rank] < (4 * totals[rank] > 3 * most ? 2 : 1);
    };
    for (const auto& [link, count] : ranked) {
      const auto [a, b] = link;
      if (20 * count < std::min(totals[a], totals[b]) || !has_room(a) || !has_room(b)) continue;
      links_.insert(link);
      ++neighbours[a], ++neighbours[b];
    }
    std::vector<std::array<const Message*, 2>> candidates;
    for_each_near(kMessageSlack, [&](const Message& a, const Message& b) {
      if (links_.contains(std::minmax(a.rank, b.rank))) candidates.push_back({&a, &b});
    });
    sort_by(candidates, [](const auto& pair) { return pair[1]->end - pair[0]->end; });
    for (const auto [a, b] : candidates) {
      uint32_t& instance = found_.of_runs[a->rank][a->run];
      if (instance == kNone<uint32_t> && found_.of_runs[b->rank][b->run] == kNone<uint32_t>)
        instance = instance_of(b->rank, b->run);
    }
  }

  void for_each_run(auto visit) {
    for (uint32_t rank = 0; rank < ranks_.size(); ++rank) {
      for (uint32_t run = 0; run < ranks_[rank].runs.size(); ++run) {
        const uint32_t instance = instance_of(rank, run);
        found_.instances.resize(instance_count_);
        visit(rank, run, found_.instances[instance]);
      }
    }
  }

  void measure_instances() {
    for_each_run([this](uint32_t rank, uint32_t run, Instance& instance) {
      const Nanos length = ranks_[rank].runs[run].time.duration();
      if (length < instance.transfer) {
        instance.transfer = length;
        instance.last_rank = rank;
        instance.exposed = ranks_[rank].runs[run].stall;
      }
      if (instance.members++ == 0 || start(rank, run) > instance.last_arrival)
        instance.last_arrival = start(rank, run);
      instance.mean_end += (end(rank, run) - instance.mean_end) / instance.members;
    });
    std::vector<double> distances;
    std::array<double, 2> times{};
    for_each_run([&](uint32_t rank, uint32_t run, const Instance& instance) {
      times.at(instance.members > 1 ? 1 : 0) += end(rank, run) - start(rank, run);
      if (instance.members > 1) distances.push_back(std::abs(end(rank, run) - instance.mean_end));
    });
    found_.matched_share = times[1] > 0 ? times[1] / (times[0] + times[1]) : 0;
    found_.residual = Nanos(std::llround(median_of(distances)));
    found_.high_residual = Nanos(std::llround(median_of(std::move(distances), 0.95)));
  }

  /// A message or two make no pipeline.
  bool sends_much() const {
    Nanos all{};
    Nanos in_messages{};
    for (const RankSummary& rank : ranks_) {
      for (const CollectiveRun& run : rank.runs) {
        add_to(all, run.time.duration());
        if (is_point_to_point(rank.channels[run.channel].operation))
          add_to(in_messages, run.time.duration());
      }
    }
    return in_messages > all / 20;
  }

  /// Pipelines are chains or rings of one length. Their stages are in the order of their ranks.
  void find_stages() {
    if (!sends_much()) return;
    std::vector<std::vector<uint32_t>> neighbours(ranks_.size());
    for (const auto& [a, b] : links_) neighbours[a].push_back(b), neighbours[b].push_back(a);
    if (links_.empty() || std::ranges::any_of(neighbours, [](auto& own) { return own.size() > 2; }))
      return;
    std::vector<std::vector<uint32_t>> chains;
    std::vector<char> is_seen(ranks_.size());
    for (uint32_t first = 0; first < ranks_.size(); ++first) {
      if (std::exchange(is_seen[first], 1) != 0) continue;
      std::vector<uint32_t>& chain = chains.emplace_back(1, first);
      for (size_t i = 0; i < chain.size(); ++i) {
        for (const uint32_t next : neighbours[chain[i]]) {
          if (std::exchange(is_seen[next], 1) == 0) chain.push_back(next);
        }
      }
      std::ranges::sort(chain);
    }
    // A missing rank breaks its chain, whose stages then stay unknown.
    const size_t length =
        std::ranges::max(mapped(chains, [](auto& chain) { return chain.size(); }));
    found_.stages.assign(ranks_.size(), -1);
    for (const std::vector<uint32_t>& chain : chains) {
      for (size_t i = 0; chain.size() == length && i < length; ++i)
        found_.stages[chain[i]] = static_cast<int>(i);
    }
  }

  using Link = std::pair<uint32_t, uint32_t>;

  const std::vector<RankSummary>& ranks_;
  Matches found_;
  uint32_t instance_count_ = 0;
  /// The ranks that send to each other.
  std::set<Link> links_;
};

}  // namespace

Matches match_collectives(const std::vector<RankSummary>& ranks) { return Matcher(ranks).finish(); }

}  // namespace gpuprof::analysis::ranks
