#include "analysis/ranks/groups.h"

namespace gpuprof::analysis::ranks {
namespace {

struct GroupKey {
  std::string_view communicator;
  Operation operation;
  uint32_t lane = 0;
  int64_t sender = -1;
  int64_t receiver = -1;

  auto operator<=>(const GroupKey&) const = default;
};

GroupKey group_key(const RankSummary& rank, const Channel& channel) {
  if (!is_point_to_point(channel.operation))
    return {channel.communicator, channel.operation, channel.lane};
  GroupKey key{channel.communicator, Operation::kSendReceive};
  if (channel.peer < 0 || rank.rank < 0) return key;
  key.sender = rank.rank;
  key.receiver = channel.peer;
  if (channel.operation == Operation::kReceive) std::swap(key.sender, key.receiver);
  return key;
}

}  // namespace

std::vector<Group> group_collectives(const std::vector<RankSummary>& ranks) {
  std::map<GroupKey, Group> by_key;
  for (uint32_t rank = 0; rank < ranks.size(); ++rank) {
    const auto groups = mapped(ranks[rank].channels, [&](const Channel& channel) {
      const GroupKey key = group_key(ranks[rank], channel);
      const bool is_between_two = key.sender >= 0 || channel.size == 2;
      Group& group = by_key.try_emplace(key, Group{key.operation}).first->second;
      group.is_certain =
          !key.communicator.empty() && (!is_point_to_point(key.operation) || is_between_two);
      if (group.members.empty() || group.members.back().rank != rank)
        group.members.push_back({rank});
      return &group;
    });
    for (uint32_t run = 0; run < ranks[rank].runs.size(); ++run)
      groups[ranks[rank].runs[run].channel]->members.back().runs.push_back(run);
  }
  std::vector<Group> groups;
  for (auto& [key, group] : by_key) {
    const auto longest = std::ranges::max_element(group.members, {},
                                                  [](auto& member) { return member.runs.size(); });
    if (group.is_certain) std::rotate(group.members.begin(), longest, longest + 1);
    groups.push_back(std::move(group));
  }
  sort_largest_first(groups, [](const Group& group) {
    return std::tuple(synchronizes(group.operation), group.is_certain,
                      group.members.front().runs.size());
  });
  return groups;
}

}  // namespace gpuprof::analysis::ranks
