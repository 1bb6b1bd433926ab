#include "analysis/compare/comparison.h"

#include <cmath>

#include "analysis/compare/noise.h"

namespace gpuprof::analysis {
namespace {

/// Many things are compared at once, so two would let too many through by chance.
constexpr double kErrorsInNoise = 3;

bool runs_once_a_step(const Digest& digest, const std::string& kernel) {
  return std::ranges::any_of(digest.tallies, [&](const Tally& tally) {
    return is_gpu_op(tally.subject) && tally.key == kernel &&
           std::abs(tally.per_step.count - 1) < 0.1;
  });
}

bool have_the_same_loop(const Digest& a, const Digest& b) {
  if (a.steps == 0 || b.steps == 0) return false;
  if (!a.step_region.empty() && !b.step_region.empty()) return a.step_region == b.step_region;
  return a.step_kernel == b.step_kernel || runs_once_a_step(a, b.step_kernel) ||
         runs_once_a_step(b, a.step_kernel);
}

using TallyPairs =
    std::map<std::pair<Subject, std::string_view>, std::pair<const Tally*, const Tally*>>;

/// How far apart the numbers of operations are, weighed by their time.
double count_mismatch(const TallyPairs& pairs, bool is_per_step) {
  double mismatch = 0;
  for (const auto& [key, pair] : pairs) {
    const auto [base, next] = pair;
    if (!is_gpu_op(key.first) || base == nullptr || next == nullptr) continue;
    const auto [fewer, more] =
        std::minmax(base->amount(is_per_step).count, next->amount(is_per_step).count);
    if (more > 0) mismatch += (base->whole.time + next->whole.time) * (more - fewer) / more;
  }
  return mismatch;
}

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

Change change_between(const Tally* base, const Tally* next, bool is_per_step) {
  const Tally& either = next != nullptr ? *next : *base;
  Change change{.subject = either.subject, .name = either.name};
  if (base != nullptr) change.base = base->amount(is_per_step);
  if (next != nullptr) change.next = next->amount(is_per_step);
  if (base != nullptr && next != nullptr) {
    std::optional<double> error;
    if (change.base.error && change.next.error)
      error = std::hypot(*change.base.error, *change.next.error);
    if (!is_per_step) error = least_error(error, paired_error(base->durations, next->durations));
    if (error) change.noise = kErrorsInNoise * *error;
  }
  change.trend = trend_of(change);
  return change;
}

void add_change(Comparison& comparison, Change change) {
  if (is_total(change.subject)) return comparison.totals.push_back(std::move(change));
  // A region that launches nothing is listed for its wall time alone.
  const bool is_host_only =
      change.subject == Subject::kRegion && change.base.time == 0 && change.next.time == 0;
  if (change.trend == Trend::kSame || is_host_only) return;
  auto& list = change.subject == Subject::kFinding ? comparison.findings
               : is_gpu_op(change.subject)         ? comparison.work
                                                   : comparison.regions;
  list.push_back(std::move(change));
}

void rank_changes(std::vector<Change>& changes) {
  // Of a region and its parent that changed alike, the longer path says more.
  sort_largest_first(changes, [](const Change& change) {
    return std::tuple(change.is_real(), std::abs(change.delta()), change.name.size());
  });
}

Comparison::Side side_of(const Digest& digest, bool is_per_step) {
  Comparison::Side side{digest.path, digest.steps, digest.step_region, std::nullopt};
  if (const Tally* span = digest.find(Subject::kSpan);
      span != nullptr && span->amount(is_per_step).time > 0) {
    side.utilization = 100 * digest.find(Subject::kBusy)->amount(is_per_step).time /
                       span->amount(is_per_step).time;
  }
  return side;
}

double staged_share(const Digest& digest) {
  return static_cast<double>(digest.staged_copies) /
         static_cast<double>(std::max<int64_t>(1, digest.staged_copies + digest.peer_copies));
}

std::vector<std::string> comparison_warnings(const Digest& base, const Digest& next) {
  std::vector<std::string> warnings;
  if (base.peer_copies > 0 && staged_share(next) > staged_share(base)) {
    warnings.push_back(fmt::format(
        "peer copies became staged: {} ({}) between GPUs went through the host, where the base "
        "had {} direct and {} staged; check that peer access is possible and enabled",
        counted(next.staged_copies, "copy", "copies"), human_bytes(next.staged_bytes),
        with_separators(base.peer_copies), with_separators(base.staged_copies)));
  }
  append(warnings, setup_differences(base.setup, next.setup));
  for (const Digest* digest : {&base, &next}) {
    if (!digest->losses.empty())
      warnings.push_back(
          fmt::format("{} lost events or is damaged, so its amounts may be wrong: {}", digest->path,
                      digest->losses.front()));
    if (!digest->doubts.empty()) warnings.push_back(digest->path + ": " + digest->doubts.front());
    if (!digest->has_gpu_work()) warnings.push_back(digest->path + " has no GPU work");
  }
  warnings.erase(std::unique(warnings.begin(), warnings.end()), warnings.end());
  return warnings;
}

}  // namespace

std::string_view trend_key(Trend trend) {
  constexpr auto kKeys =
      std::to_array<std::string_view>({"same", "noise", "grew", "shrank", "new", "gone"});
  return kKeys.at(static_cast<size_t>(trend));
}

Comparison compare(const Digest& base, const Digest& next, Basis basis) {
  TallyPairs pairs;
  for (const Tally& tally : base.tallies) pairs[{tally.subject, tally.key}].first = &tally;
  for (const Tally& tally : next.tallies) pairs[{tally.subject, tally.key}].second = &tally;

  Comparison result;
  // If whole runs launched more nearly the same work than steps did, the steps were misread.
  const bool counts_differ = base.steps != next.steps && base.steps > 0 && next.steps > 0 &&
                             count_mismatch(pairs, true) < count_mismatch(pairs, false);
  result.is_per_step =
      basis == Basis::kPerStepIfCountsDiffer && counts_differ && have_the_same_loop(base, next);
  result.base = side_of(base, result.is_per_step);
  result.next = side_of(next, result.is_per_step);
  result.warnings = comparison_warnings(base, next);
  if (counts_differ && !result.is_per_step) {
    result.warnings.push_back(
        fmt::format("the number of steps differs: {}, then {}; whole runs are compared", base.steps,
                    next.steps));
  }

  for (const auto& [key, pair] : pairs)
    add_change(result, change_between(pair.first, pair.second, result.is_per_step));
  for (auto* list : {&result.work, &result.regions, &result.findings}) rank_changes(*list);
  return result;
}

}  // namespace gpuprof::analysis
