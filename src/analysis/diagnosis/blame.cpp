#include "analysis/diagnosis/blame.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "model/names.h"

namespace gpuprof::analysis {

void Blame::add(RegionId region, Interval time) {
  within_[region] = saturating_sum(within_[region], time.duration());
  total_ = saturating_sum(total_, time.duration());
  if (time.duration() > worst_.duration()) worst_ = time;
}

const IdVector<RegionId, Nanos>& Blame::totals() const {
  if (std::exchange(is_totalled_, true)) return within_;
  for (size_t i = within_.size(); i-- > 1;) {
    Nanos& parent = within_[tree_.regions[id_at<RegionId>(i)].parent];
    parent = saturating_sum(parent, within_[id_at<RegionId>(i)]);
  }
  return within_;
}

RegionId Blame::place() const {
  RegionId region = kRootRegion;
  while (region == kRootRegion || tree_.regions[region].total.time > Nanos(0)) {
    const std::vector<RegionId>& children = tree_.regions[region].children;
    const auto heavy = std::ranges::find_if(
        children, [this](RegionId child) { return within(child) > total_ / 2; });
    if (heavy == children.end()) break;
    region = *heavy;
  }
  return region;
}

std::vector<std::pair<StringId, Nanos>> NamedTimes::ranked() const {
  std::vector<std::pair<StringId, Nanos>> names;
  for (size_t i = 0; i < times_.size(); ++i) names.emplace_back(times_.key(i), times_.value(i));
  std::ranges::stable_sort(names, std::greater(), &std::pair<StringId, Nanos>::second);
  return names;
}

std::string NamedTimes::describe(const StringPool& strings) const {
  constexpr size_t kNameWidth = 48;
  const auto names = ranked();
  Nanos total{};
  for (const auto& [name, time] : names) total = saturating_sum(total, time);
  std::vector<std::string> parts;
  for (const auto& [name, time] : names) {
    if (parts.size() == 3 || (!parts.empty() && time < total / 10)) break;
    parts.push_back(fmt::format("{} ({})", shorten_signature(printable(strings[name]), kNameWidth),
                                human_duration(time)));
  }
  return join(parts, ", ");
}

}  // namespace gpuprof::analysis
