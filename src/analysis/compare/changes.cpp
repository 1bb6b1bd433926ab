#include "analysis/compare/changes.h"

#include <cmath>

#include "analysis/compare/confidence.h"
#include "analysis/compare/noise.h"

namespace gpuprof::analysis {
namespace {

/// One for each repeat, null where it lacks the thing.
using RepeatTallies = std::vector<const Tally*>;

/// Means that are equal can differ in their last bits.
bool are_equal_amounts(double a, double b) { return std::abs(a - b) <= 1e-13 * std::max(a, b); }

Trend trend_of(const Change& change) {
  const auto is_absent = [](const Amount& amount) { return amount.count == 0 && amount.time == 0; };
  const Amount& base = change.base;
  const Amount& next = change.next;
  if (!is_total(change.subject) && is_absent(base) != is_absent(next))
    return is_absent(base) ? Trend::kNew : Trend::kGone;
  if (are_equal_amounts(base.time, next.time)) {
    if (change.subject != Subject::kCopy || are_equal_amounts(base.bytes, next.bytes))
      return Trend::kSame;
    return next.bytes > base.bytes ? Trend::kGrew : Trend::kShrank;
  }
  if (change.noise && std::abs(change.delta()) <= *change.noise) return Trend::kNoise;
  return change.delta() > 0 ? Trend::kGrew : Trend::kShrank;
}

Amount median_amount(const RepeatTallies& tallies, bool is_per_step, double scale,
                     std::vector<double>& times) {
  const auto each = [&](double Amount::*member) {
    return mapped(tallies, [&](const Tally* tally) {
      return tally != nullptr ? scale * (tally->amount(is_per_step).*member) : 0;
    });
  };
  times = each(&Amount::time);
  return {median_of(each(&Amount::count)), median_of(times), median_of(each(&Amount::bytes))};
}

std::optional<double> noise_within_runs(const Tally& base, const Tally& next, Footing footing) {
  const std::optional<double>& ours = base.amount(footing.is_per_step).error;
  const std::optional<double>& theirs = next.amount(footing.is_per_step).error;
  std::optional<double> error;
  if (ours && theirs) error = std::hypot(footing.base_scale * *ours, footing.next_scale * *theirs);
  if (footing == Footing())
    error = least_error(error, paired_error(base.durations, next.durations));
  if (!error) return std::nullopt;
  // Ranks are not quite in step, so the edges of the steps take in a few more calls or fewer.
  const Amount& before = base.per_step;
  const Amount& after = next.per_step;
  const bool is_edge = footing.is_per_step && std::round(before.count) >= 1 &&
                       std::round(before.count) == std::round(after.count);
  const double per_call = is_edge ? (before.time + after.time) / (before.count + after.count) : 0;
  return kErrorsInNoise * *error + per_call * std::abs(after.count - before.count);
}

/// As far as the confidence interval reaches from the change towards none.
std::optional<double> noise_between_runs(const Change& change, size_t checks) {
  const std::optional<Bounds> bounds = ratio_bounds(change.base_times, change.next_times, checks);
  if (!bounds || change.base.time == 0 || change.next.time == 0) return std::nullopt;
  const double factor = change.delta() > 0 ? bounds->low : 1 / bounds->high;
  const auto [less, more] = std::minmax(change.base.time, change.next.time);
  return std::max(0.0, more - factor * less);
}

Change change_between(const RepeatTallies& base, const RepeatTallies& next, Footing footing,
                      size_t checks) {
  const auto is_there = [](const Tally* tally) { return tally != nullptr; };
  const Tally& either = **find_first(std::ranges::any_of(next, is_there) ? next : base, is_there);
  Change change{.subject = either.subject, .name = either.name, .key = either.key};
  change.base = median_amount(base, footing.is_per_step, footing.base_scale, change.base_times);
  change.next = median_amount(next, footing.is_per_step, footing.next_scale, change.next_times);
  if (base.size() + next.size() > 2) {
    change.noise = noise_between_runs(change, checks);
  } else if (base[0] != nullptr && next[0] != nullptr) {
    change.noise = noise_within_runs(*base[0], *next[0], footing);
  }
  change.trend = trend_of(change);
  return change;
}

void add_change(Changes& changes, Change change) {
  if (is_total(change.subject)) return changes.totals.push_back(std::move(change));
  // A region that launches nothing is listed for its wall time alone.
  const bool is_host_only =
      change.subject == Subject::kRegion && change.base.time == 0 && change.next.time == 0;
  if (change.trend == Trend::kSame || is_host_only) return;
  auto& list = change.subject == Subject::kFinding ? changes.findings
               : is_gpu_op(change.subject)         ? changes.work
                                                   : changes.regions;
  list.push_back(std::move(change));
}

void rank_changes(std::vector<Change>& changes) {
  // Of a region and its parent that changed alike, the longer path says more.
  sort_largest_first(changes, [](const Change& change) {
    return std::tuple(change.is_real(), std::abs(change.delta()), change.name.size());
  });
}

}  // namespace

std::string_view trend_key(Trend trend) {
  constexpr auto kKeys =
      std::to_array<std::string_view>({"same", "noise", "grew", "shrank", "new", "gone"});
  return kKeys.at(static_cast<size_t>(trend));
}

Changes find_changes(const Runs& base, const Runs& next, Footing footing) {
  std::map<TallyKey, std::array<RepeatTallies, 2>> by_key;
  const std::array<RepeatTallies, 2> blank = {RepeatTallies(base.size()),
                                              RepeatTallies(next.size())};
  for (const size_t side : {0, 1}) {
    const Runs& runs = side == 0 ? base : next;
    for (size_t run = 0; run < runs.size(); ++run) {
      for (const Tally& tally : runs[run].tallies)
        by_key.try_emplace({tally.subject, tally.key}, blank).first->second.at(side)[run] = &tally;
    }
  }
  Changes changes;
  for (const auto& [key, sides] : by_key)
    add_change(changes, change_between(sides[0], sides[1], footing, by_key.size()));
  for (auto* list : {&changes.work, &changes.regions, &changes.findings}) rank_changes(*list);
  return changes;
}

}  // namespace gpuprof::analysis
