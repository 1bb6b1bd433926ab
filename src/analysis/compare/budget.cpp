#include "analysis/compare/budget.h"

#include <charconv>

#include "base/text/text.h"
#include "model/names.h"

namespace gpuprof::analysis {
namespace {

using Reading = BudgetMetric::Reading;
using Bound = BudgetLimit::Bound;

constexpr auto kBudgetMetrics = std::to_array<BudgetMetric>({
    {"gpu", "busy_time", Subject::kBusy, Reading::kTime},
    {"gpu", "idle_time", Subject::kIdle, Reading::kTime},
    {"gpu", "span", Subject::kSpan, Reading::kTime},
    {"gpu", "utilization", Subject::kBusy, Reading::kShareOfSpan},
    {"kernel", "time", Subject::kKernel, Reading::kTime},
    {"kernel", "mean_time", Subject::kKernel, Reading::kMeanTime},
    {"kernel", "count", Subject::kKernel, Reading::kCount},
    {"copy", "time", Subject::kCopy, Reading::kTime},
    {"copy", "bytes", Subject::kCopy, Reading::kBytes},
    {"copy", "count", Subject::kCopy, Reading::kCount},
    {"region", "time", Subject::kRegion, Reading::kTime},
    {"region", "mean_time", Subject::kRegion, Reading::kMeanTime},
    {"region", "wall_time", Subject::kRegionWall, Reading::kTime},
    {"region", "mean_wall_time", Subject::kRegionWall, Reading::kMeanTime},
    {"region", "bytes", Subject::kRegion, Reading::kBytes},
    {"region", "count", Subject::kRegionWall, Reading::kCount},
    {"finding", "cost", Subject::kFinding, Reading::kTime},
    {"finding", "share", Subject::kFinding, Reading::kShareOfSpan},
    {"finding", "count", Subject::kFinding, Reading::kCount},
});

bool is_named_exactly(const Tally& tally, const std::string& name) {
  return name == tally.key || name == tally.name || name == tally.alias;
}

bool is_named_loosely(const Tally& tally, const std::string& name) {
  if (tally.subject == Subject::kKernel) return matches_kernel(name, tally.name);
  if (tally.subject == Subject::kCopy) return tally.name == fmt::format("[CUDA memcpy {}]", name);
  return matches_glob(name, tally.name) || matches_glob(name, tally.alias);
}

std::vector<const Tally*> tallies_named(const std::string& name, Subject subject,
                                        const Digest& digest) {
  const auto& tallies = digest.tallies;
  // Else a rule on the kernel "add" could not leave out "add_bias".
  const bool is_exact =
      subject == Subject::kKernel && std::ranges::any_of(tallies, [&](const Tally& tally) {
        return tally.subject == subject && is_named_exactly(tally, name);
      });
  std::vector<const Tally*> found;
  // A region's amounts include those of the regions within it.
  std::vector<bool> is_counted(tallies.size());
  for (size_t i = 0; i < tallies.size(); ++i) {
    const Tally& tally = tallies[i];
    if (tally.subject != subject) continue;
    is_counted[i] = tally.parent && is_counted[*tally.parent];
    if (is_counted[i]) continue;
    is_counted[i] = name.empty() || is_named_exactly(tally, name) ||
                    (!is_exact && is_named_loosely(tally, name));
    if (is_counted[i]) found.push_back(&tally);
  }
  return found;
}

std::string amount_text(double value, BudgetUnit unit) {
  if (unit == BudgetUnit::kTime) return human_duration(value);
  if (unit == BudgetUnit::kBytes) return human_bytes(value);
  return unit == BudgetUnit::kPercent ? fmt::format("{:.4g}%", value)
                                      : fmt::format("{:.9g}", value);
}

std::string why_unmeasured(const BudgetRule& rule, const BudgetMetric& metric,
                           const Digest& digest) {
  if (metric.subject != Subject::kRegionWall && !digest.has_gpu_work())
    return fmt::format("matches nothing: {} has no GPU work", digest.path);
  if (rule.is_per_step && digest.steps == 0)
    return fmt::format("per_step is set, but no steps were found in {}", digest.path);
  std::vector<std::string> names;
  for (const Tally& tally : digest.tallies) {
    if (tally.subject != metric.subject) continue;
    names.emplace_back(tally.subject == Subject::kKernel ? kernel_base_name(tally.name)
                                                         : tally.alias);
  }
  return fmt::format("matches nothing in {}{}", digest.path, suggestion(rule.name, names));
}

BudgetResult check_limit(const BudgetRule& rule, const BudgetLimit& limit, const Digest& digest,
                         const Digest* baseline) {
  const BudgetMetric& metric = *limit.metric;
  BudgetResult result{
      .table = rule.table, .name = rule.name, .limit = limit.key(), .line = limit.line};
  result.measured = measure_rule(rule, metric, digest);
  if (limit.is_relative()) result.baseline = measure_rule(rule, metric, *baseline);
  if (!result.measured || (limit.is_relative() && !result.baseline)) {
    result.message = why_unmeasured(rule, metric, result.measured ? *baseline : digest);
    return result;
  }

  const double measured = *result.measured;
  const double before = result.baseline.value_or(0);
  const bool is_floor = limit.bound == Bound::kMin || limit.bound == Bound::kDrop;
  const double allowed = limit.is_relative()
                             ? before * (100 + (is_floor ? -limit.value : limit.value)) / 100
                             : limit.value;
  result.allowed = allowed;
  result.has_passed = is_floor ? !exceeds(allowed, measured) : !exceeds(measured, allowed);
  const auto text = [&](double value) { return amount_text(value, metric.unit()); };
  result.message = text(measured) + (rule.is_per_step ? " per step" : "");
  if (!limit.is_relative()) {
    result.message += ", limit " + text(allowed);
    return result;
  }
  result.message += ", was " + text(before);
  if (before > 0) result.message += fmt::format(": {:+.1f}%", 100 * (measured - before) / before);
  result.message += fmt::format(", limit {}{:g}%", is_floor ? '-' : '+', limit.value);
  return result;
}

void check_capture(const char* name, const Digest& digest, std::vector<BudgetResult>& results) {
  results.push_back({"capture", name, "not_empty", !digest.is_empty(),
                     digest.is_empty() ? digest.path + " has no GPU work and no ranges" : ""});
  results.push_back(
      {"capture", name, "no_lost_events", digest.losses.empty(), join(digest.losses, "; ")});
}

}  // namespace

BudgetUnit BudgetMetric::unit() const {
  switch (reading) {
    case Reading::kCount: return BudgetUnit::kCount;
    case Reading::kBytes: return BudgetUnit::kBytes;
    case Reading::kShareOfSpan: return BudgetUnit::kPercent;
    default: return BudgetUnit::kTime;
  }
}

std::span<const BudgetMetric> budget_metrics() { return kBudgetMetrics; }

std::string BudgetLimit::key() const {
  return fmt::format("{}_{}{}", bound == Bound::kMin ? "min" : "max", metric->name,
                     bound == Bound::kGrowth ? "_growth"
                     : bound == Bound::kDrop ? "_drop"
                                             : "");
}

std::optional<double> measure_rule(const BudgetRule& rule, const BudgetMetric& metric,
                                   const Digest& digest) {
  // Without GPU work the capture may have failed, so not even an optional rule reads zero.
  if (metric.subject != Subject::kRegionWall && !digest.has_gpu_work()) return std::nullopt;
  if (rule.is_per_step && digest.steps == 0) return std::nullopt;
  const std::vector<const Tally*> tallies = tallies_named(rule.name, metric.subject, digest);
  if (tallies.empty() && !rule.is_optional && metric.subject != Subject::kFinding)
    return std::nullopt;
  Amount sum;
  for (const Tally* tally : tallies) sum.add(tally->amount(rule.is_per_step));
  switch (metric.reading) {
    case Reading::kCount: return sum.count;
    case Reading::kBytes: return sum.bytes;
    case Reading::kMeanTime: return sum.count > 0 ? sum.time / sum.count : sum.time;
    case Reading::kShareOfSpan: {
      const double span = digest.find(Subject::kSpan)->amount(rule.is_per_step).time;
      return span > 0 ? 100 * (sum.time / span) : 0;
    }
    default: return sum.time;
  }
}

std::vector<BudgetResult> check_budget(const Budget& budget, const Digest& digest,
                                       const Digest* baseline) {
  std::vector<BudgetResult> results;
  check_capture("trace", digest, results);
  if (baseline != nullptr) check_capture("baseline", *baseline, results);
  for (const BudgetRule& rule : budget) {
    for (const BudgetLimit& limit : rule.limits)
      results.push_back(check_limit(rule, limit, digest, baseline));
  }
  return results;
}

size_t count_failures(std::span<const BudgetResult> results) {
  return std::ranges::count(results, false, &BudgetResult::has_passed);
}

double parse_percent(std::string_view text) {
  const std::string_view digits = trim(text).substr(trim(text).starts_with('+') ? 1 : 0);
  double value = -1;
  const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), value).ptr;
  const std::string_view sign = trim(digits.substr(end - digits.data()));
  if (!(value >= 0 && value < 1e18) || (sign != "%" && (value != 0 || !sign.empty())))
    fail("'{}' is not a percentage; write it like 5% or 0.5%", text);
  return value;
}

}  // namespace gpuprof::analysis
