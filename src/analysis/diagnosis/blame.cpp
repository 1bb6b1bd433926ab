#include "analysis/diagnosis/blame.h"

#include "base/text/text.h"
#include "model/names/names.h"

namespace gpuprof::analysis {

void Blame::add(RegionId region, Interval time) {
  add_to(within_[region], time.duration());
  add_to(total_, time.duration());
  if (time.duration() > worst_.duration()) worst_ = time;
}

void Blame::add(OpId op, Interval time) {
  add(tree_.op_regions[op], time);
  culprits_.add({.time = time, .op = op});
}

void Blame::add(const IdleStretch& stretch) {
  add(stretch.region, stretch.time);
  culprits_.add(culprit_of(stretch));
}

const IdVector<RegionId, Nanos>& Blame::totals() const {
  if (std::exchange(is_totalled_, true)) return within_;
  for (size_t i = within_.size(); i-- > 1;)
    add_to(within_[tree_.regions[id_at<RegionId>(i)].parent], within_[id_at<RegionId>(i)]);
  return within_;
}

RegionId Blame::place() const {
  RegionId region = kRootRegion;
  while (region == kRootRegion || tree_.regions[region].total.time > Nanos(0)) {
    const RegionId* heavy = find_first(tree_.regions[region].children, [this](RegionId child) {
      return within(child) > total_ / 2;
    });
    if (heavy == nullptr) break;
    region = *heavy;
  }
  return region;
}

std::vector<std::pair<StringId, Nanos>> NamedTimes::ranked() const {
  std::vector<std::pair<StringId, Nanos>> names;
  for (size_t i = 0; i < times_.size(); ++i) names.emplace_back(times_.key(i), times_.value(i));
  sort_largest_first(names, [](const auto& name) { return name.second; });
  return names;
}

std::string NamedTimes::describe(const StringPool& strings) const {
  constexpr size_t kNameWidth = 48;
  const auto names = ranked();
  const Nanos total = total_time(names, [](const auto& name) { return name.second; });
  std::vector<std::string> parts;
  for (const auto& [name, time] : names) {
    if (parts.size() == 3 || (!parts.empty() && time < total / 10)) break;
    parts.push_back(fmt::format("{} ({})", shorten_signature(printable(strings[name]), kNameWidth),
                                human_duration(time)));
  }
  return join(parts, ", ");
}

}  // namespace gpuprof::analysis
