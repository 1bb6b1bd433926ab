#include "analysis/compare/causes.h"

#include <cmath>

namespace gpuprof::analysis {
namespace {

/// Names the innermost region with most of the change. The parts' names are paths.
void name_chief_place(Cause& cause) {
  static constexpr std::string_view kSeparator = " > ";
  const int64_t sign = cause.change > 0 ? 1 : -1;
  auto within = mapped(cause.parts, [](const Cause::Part& part) { return &part; });
  for (size_t from = 0;; from = cause.chiefly[0].size() + kSeparator.size()) {
    const auto child_of = [from](const Cause::Part* part) {
      return std::string_view(part->name).substr(0, part->name.find(kSeparator, from));
    };
    std::erase_if(within, [from](auto* part) { return part->name.size() <= from; });
    std::map<std::string_view, int64_t> children;
    for (const Cause::Part* part : within) children[child_of(part)] += sign * part->change;
    const auto most = std::ranges::max_element(children, {}, [](auto& it) { return it.second; });
    if (most == children.end() || most->second < sign * (cause.change - cause.change / 3)) return;
    cause.chiefly = {std::string(most->first)};
    cause.chief_change = sign * most->second;
    std::erase_if(within, [&](auto* part) { return child_of(part) != cause.chiefly[0]; });
  }
}

void name_chief_parts(Cause& cause) {
  const auto size_of = [](const Cause::Part& part) {
    return std::abs(static_cast<double>(part.change));
  };
  double unnamed = 0;
  for (const Cause::Part& part : cause.parts) unnamed += size_of(part);
  const double most_unnamed = unnamed / 5;
  for (const Cause::Part& part : cause.parts) {
    if (part.key.empty() || cause.chiefly.size() == 2) break;
    cause.chiefly.push_back(part.name);
    cause.chief_change += part.change;
    unnamed -= size_of(part);
    if (unnamed <= most_unnamed) return;
  }
  cause.chiefly.clear();
}

struct Movement {
  std::string name;
  double exposed = 0;
  double summed = 0;
};

/// Kernels or regions that went are set against those that came, since they may only have other
/// names. Those of one class are set against each other anyway.
void group_replaced(const Breakdown& base, const Breakdown& next, Activity activity,
                    std::map<Component, Movement>& movements) {
  const auto only_in = [activity](const Breakdown& ours, const Breakdown& theirs) {
    std::vector<Component> found;
    for (const auto& [component, time] : ours) {
      if (component.activity == activity && component.group.empty() && !component.key.empty() &&
          !theirs.contains(component))
        found.push_back(component);
    }
    return found;
  };
  std::vector<Component> replaced = only_in(base, next);
  const std::vector<Component> come = only_in(next, base);
  if (replaced.empty() || come.empty()) return;
  append(replaced, come);
  for (const Component& component : replaced) {
    auto entry = movements.extract(component);
    entry.key().group = activity == Activity::kKernel ? "kernels that came or went"
                                                      : "host time in regions that came or went";
    movements.insert(std::move(entry));
  }
}

std::map<Component, Movement> movements_between(const Breakdown& base, const Breakdown& next) {
  std::map<Component, Movement> movements;
  for (const auto& [component, time] : base)
    movements[component] = {time.name, -time.exposed, -time.summed};
  for (const auto& [component, time] : next) {
    Movement& moved = movements.try_emplace(component, Movement{time.name}).first->second;
    moved = {std::min(moved.name, time.name), moved.exposed + time.exposed,
             moved.summed + time.summed};
  }
  // A kernel is charged only as far as its own time changed. The rest is that others hide it more
  // or less than before.
  double overlap = 0;
  for (auto& [component, moved] : movements) {
    if (component.activity != Activity::kKernel) continue;
    const double own =
        std::clamp(moved.exposed, std::min(0.0, moved.summed), std::max(0.0, moved.summed));
    overlap += std::exchange(moved.exposed, own) - own;
  }
  movements[{Activity::kKernel, "overlap between kernels"}].exposed = overlap;
  for (const Activity activity : {Activity::kKernel, Activity::kHost})
    group_replaced(base, next, activity, movements);
  return movements;
}

}  // namespace

std::vector<Cause> find_causes(const Breakdown& base, const Breakdown& next, int64_t change) {
  std::map<Component, Movement> movements = movements_between(base, next);
  // What rounding leaves over goes where it matters least.
  int64_t rest = change;
  Movement* largest = &movements.begin()->second;
  for (auto& [component, moved] : movements) {
    moved.exposed = std::round(moved.exposed);
    rest -= static_cast<int64_t>(moved.exposed);
    if (std::abs(moved.exposed) > std::abs(largest->exposed)) largest = &moved;
  }
  largest->exposed += static_cast<double>(rest);

  std::map<Component, Cause> by_whole;
  for (const auto& [component, moved] : movements) {
    if (moved.exposed == 0) continue;
    Cause& cause = by_whole.try_emplace(component.whole(), Cause{component.whole()}).first->second;
    cause.parts.push_back({moved.name, component.key, static_cast<int64_t>(moved.exposed)});
    cause.change += cause.parts.back().change;
  }
  std::vector<Cause> causes;
  for (auto& [whole, cause] : by_whole) {
    if (cause.change == 0) continue;
    sort_largest_first(cause.parts, [](const Cause::Part& part) { return std::abs(part.change); });
    whole.activity == Activity::kIdle ? name_chief_place(cause) : name_chief_parts(cause);
    causes.push_back(std::move(cause));
  }
  sort_largest_first(causes, [](const Cause& cause) { return std::abs(cause.change); });
  const auto first = std::ranges::find_if(
      causes, [change](const Cause& cause) { return (cause.change > 0) == (change > 0); });
  if (change != 0 && first != causes.end()) std::rotate(causes.begin(), first, first + 1);
  return causes;
}

}  // namespace gpuprof::analysis
